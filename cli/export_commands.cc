#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "commands.h"
#include "shardsmith/exports.h"

namespace shardsmith::cli {

void add_export_commands(CLI::App& app) {
  struct Arguments {
    std::string dataset;
    std::string output;
    ExportOptions options;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand("export", "Write a dataset in another tool's layout")
                           ->require_subcommand(1)
                           ->add_subcommand("megatron", "Write a .bin and an .idx for each split");
  command.footer("Example: shardsmith export megatron dataset -o megatron");
  command.add_option("DIR", arguments->dataset, "A dataset with tokens")->required();
  command.add_option("-o,--output", arguments->output, "The folder to write into")
      ->type_name("DIR")
      ->required();
  command.add_option("--split", arguments->options.split, "Only this one")->type_name("NAME");
  command.add_flag("-q,--quiet", arguments->options.quiet, "No progress bar or list of files");
  command.callback([arguments] {
    for (const std::string& path :
         export_megatron(arguments->dataset, arguments->output, arguments->options)) {
      if (!arguments->options.quiet) print(path + "\n");
    }
  });
}

}  // namespace shardsmith::cli
