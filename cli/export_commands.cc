#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "commands.h"
#include "shardsmith/exports.h"

namespace shardsmith::cli {
namespace {

struct ExportArguments {
  std::string dataset;
  std::string output;
  ExportOptions options;
};

using Exporter = void (*)(const std::string&, const std::string&, const ExportOptions&);

void write_megatron(const std::string& dataset, const std::string& output,
                    const ExportOptions& options) {
  for (const std::string& path : export_megatron(dataset, output, options)) {
    if (!options.quiet) print(path + "\n");
  }
}

ExportOptions& add_layout(CLI::App& command, const char* dataset_help, Exporter exporter) {
  const auto arguments = std::make_shared<ExportArguments>();
  command.footer("Example: shardsmith export " + command.get_name() + " dataset -o " +
                 command.get_name());
  command.add_option("DIR", arguments->dataset, dataset_help)->required();
  command.add_option("-o,--output", arguments->output, "The folder to write into")
      ->type_name("DIR")
      ->required();
  command.add_option("--split", arguments->options.split, "Only this one")->type_name("NAME");
  command.add_flag("-q,--quiet", arguments->options.quiet, "No progress bar or list of files");
  arguments->options.on_warning = [](const std::string& message) {
    std::fputs(("warning: " + message + "\n").c_str(), stderr);
  };
  command.callback([arguments, exporter] {
    exporter(arguments->dataset, arguments->output, arguments->options);
  });
  return arguments->options;
}

}  // namespace

void add_export_commands(CLI::App& app) {
  CLI::App& layouts = *app.add_subcommand("export", "Write a dataset in another tool's layout")
                           ->require_subcommand(1);
  add_layout(*layouts.add_subcommand("megatron", "Write a .bin and an .idx for each split"),
             "A dataset with tokens", write_megatron);
  add_layout(*layouts.add_subcommand("cgns", "Write samples as CGNS files"),
             "A dataset with samples", export_cgns);
  CLI::App& plaid = *layouts.add_subcommand("plaid", "Write samples as a PLAID dataset");
  ExportOptions& options = add_layout(plaid, "A dataset with samples", export_plaid);
  plaid.add_option("--owner", options.owner, "For infos.yaml")->type_name("TEXT");
  plaid.add_option("--license", options.license, "For infos.yaml")->type_name("TEXT");
}

}  // namespace shardsmith::cli
