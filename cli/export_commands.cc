#include <CLI/CLI.hpp>
#include <memory>
#include <string>

#include "commands.h"
#include "shardsmith/detail/front_end.h"
#include "shardsmith/exports.h"

namespace shardsmith::cli {
namespace {

struct ExportArguments {
  std::string dataset;
  std::string output;
  ExportOptions options;
};

using Exporter = std::function<void(const std::string&, const std::string&, const ExportOptions&)>;

void print_paths(const std::vector<std::string>& paths, const ExportOptions& options) {
  for (const std::string& path : paths) {
    if (!options.quiet) print(for_terminal(path) + "\n");
  }
}

void write_megatron(const std::string& dataset, const std::string& output,
                    const ExportOptions& options) {
  print_paths(export_megatron(dataset, output, options), options);
}

ExportOptions& add_layout(CLI::App& command, const char* dataset_help, const Exporter& exporter) {
  const auto arguments = std::make_shared<ExportArguments>();
  command.footer("Example: shardsmith export " + command.get_name() + " dataset -o " +
                 command.get_name());
  command.add_option("DIR", arguments->dataset, dataset_help)->required();
  command.add_option("-o,--output", arguments->output, "The folder to write into.")
      ->type_name("DIR")
      ->required();
  command
      .add_option("--split", arguments->options.split,
                  "The one split to write. Default: every split.")
      ->type_name("NAME");
  command.add_flag("-q,--quiet", arguments->options.quiet,
                   "Show no progress bar and no list of files.");
  arguments->options.on_warning = [](const std::string& message) { tell("warning: " + message); };
  command.callback([arguments, exporter] {
    exporter(arguments->dataset, arguments->output, arguments->options);
  });
  return arguments->options;
}

void add_indexkits(CLI::App& layouts) {
  struct Choices {
    IndexKitsOptions index;
    int64_t base = 0;
    std::optional<int64_t> step;
    std::vector<std::string> ratios;
    int64_t align = 1;
    std::vector<std::string> sizes;
  };
  const auto choices = std::make_shared<Choices>();
  CLI::App& command = *layouts.add_subcommand("indexkits", "Write HunyuanDiT's index files");
  add_layout(command, "A dataset of images in Arrow shards.",
             [choices](const std::string& dataset, const std::string& output,
                       const ExportOptions& options) {
               IndexKitsOptions index = choices->index;
               index.buckets = buckets_of_sizes(choices->sizes);
               if (choices->step) index.buckets = buckets_by_step(choices->base, *choices->step);
               if (!choices->ratios.empty())
                 index.buckets = buckets_by_ratio(choices->base, choices->ratios, choices->align);
               if (choices->base != 0 && index.buckets.empty())
                 throw UsageError("--base-size needs --step or --ratios");
               print_paths(export_indexkits(dataset, output, options, index), options);
             });
  command
      .add_option("--min-size", choices->index.min_size,
                  "Leave out images with a side shorter than this. Default: 0.")
      ->type_name("N");
  command.add_flag("--unique", choices->index.unique, "List only the first image with each MD5.");
  auto* base =
      command
          .add_option("--base-size", choices->base,
                      "The side of the square bucket, for --step or --ratios. Default: no buckets.")
          ->type_name("N");
  auto* step = command
                   .add_option("--step", choices->step,
                               "The difference in pixels between neighbouring buckets.")
                   ->type_name("N")
                   ->needs(base);
  auto* ratios = command
                     .add_option("--ratios", choices->ratios,
                                 "Make a bucket for each of these ratios of height to width.")
                     ->type_name("H:W,...")
                     ->delimiter(',')
                     ->allow_extra_args(false)
                     ->needs(base)
                     ->excludes(step);
  command
      .add_option("--align", choices->align,
                  "With --ratios, the sides are multiples of this. Default: 1.")
      ->type_name("N")
      ->needs(ratios);
  command.add_option("--buckets", choices->sizes, "Make exactly these buckets.")
      ->type_name("HxW,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->excludes(base);
}

}  // namespace

void add_export_commands(CLI::App& app) {
  CLI::App& layouts = *app.add_subcommand("export", "Write a dataset in another tool's layout")
                           ->require_subcommand(1);
  layouts.footer("Example: shardsmith export megatron dataset -o megatron");
  add_layout(
      *layouts.add_subcommand("megatron", "Write Megatron-LM's .bin and .idx for each split"),
      "A dataset with tokens.", write_megatron);
  add_layout(*layouts.add_subcommand("cgns", "Write simulations as CGNS files"),
             "A dataset of simulations.", export_cgns);
  add_indexkits(layouts);
  CLI::App& plaid = *layouts.add_subcommand("plaid", "Write simulations as a PLAID dataset");
  ExportOptions& options = add_layout(plaid, "A dataset of simulations.", export_plaid);
  plaid
      .add_option("--owner", options.owner,
                  "The owner in infos.yaml. Default: the recorded one, or unknown.")
      ->type_name("TEXT");
  plaid
      .add_option("--license", options.license,
                  "The licence in infos.yaml. Default: the recorded one, or unknown.")
      ->type_name("TEXT");
}

}  // namespace shardsmith::cli
