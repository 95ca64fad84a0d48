#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "commands.h"
#include "shardsmith/array.h"
#include "shardsmith/error.h"

namespace shardsmith::cli {

void show_array_info(const std::string& path, const std::optional<std::string>& name, bool json,
                     bool decode) {
  const std::vector<std::string> names = name ? std::vector{*name} : array_names(path);
  if (names.empty()) throw DataError(path + " holds no dataset");
  size_t refused = 0;
  for (const std::string& one : names) {
    try {
      const Array array = open_array(path, one.empty() ? std::nullopt : std::optional(one));
      const ArrayInfo found = (decode ? array.decoded() : array).info();
      print(json ? found.to_json() : found.to_text());
    } catch (const DataError& error) {
      if (++refused == names.size()) throw;
      tell(error.what());
    }
  }
}

void add_array_commands(CLI::App& app) {
  struct Arguments {
    std::string file;
    std::string key;
    std::optional<std::string> name;
    std::optional<std::string> output;
    bool decode = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command =
      *app.add_subcommand("slice", "Print or save a part of an N-dimensional array");
  command.footer("Example: shardsmith slice field.b2nd '5,:,::2' -o plane.npy");
  command
      .add_option("FILE", arguments->file,
                  "A Blosc2, .npy, HDF5, NetCDF or NIfTI file, or a Zarr store.")
      ->required();
  command.add_option("KEY", arguments->key, "The slice, as in NumPy.")->required();
  command
      .add_option("--name", arguments->name,
                  "The array in an HDF5 or NetCDF file, or a Zarr group. Default: the only one.")
      ->type_name("ARRAY");
  command.add_flag("--decode", arguments->decode,
                   "Apply the array's scale, offset and missing values.");
  command
      .add_option("-o,--output", arguments->output,
                  "Save the slice as a .npy file. Default: print it.")
      ->type_name("FILE");
  command.callback([arguments] {
    const Key key = parse_key(arguments->key);
    const Array stored = open_array(arguments->file, arguments->name);
    const Array array = arguments->decode ? stored.decoded() : stored;
    arguments->output ? array.save(key, *arguments->output) : array.print(key, print);
  });
}

}  // namespace shardsmith::cli
