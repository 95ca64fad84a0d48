#include <CLI/CLI.hpp>
#include <memory>
#include <string>
#include <vector>

#include "commands.h"
#include "shardsmith/compat.h"
#include "shardsmith/error.h"
#include "shardsmith/pack.h"

namespace shardsmith::cli {
namespace {

struct PackArguments {
  std::vector<std::string> inputs;
  std::string output;
  PackOptions options;
  std::optional<std::string> shard_size;
  std::vector<std::string> column_types;
  std::optional<std::string> tokenizer;
  TokenizerOptions tokenizer_options;
  bool json = false;

  PackOptions complete_options() const {
    PackOptions result = options;
    if (shard_size) result.shard_size = parse_size(*shard_size);
    if (tokenizer) result.tokenizer.emplace(*tokenizer, tokenizer_options);
    for (const std::string& pair : column_types) {
      // A name may hold "=", and so may the brackets of a timestamp's type.
      const size_t equals =
          pair.rfind('=', pair.ends_with(']') ? pair.rfind('[') : std::string::npos);
      if (equals == std::string::npos) {
        throw UsageError("--column-type takes NAME=TYPE, as in zip=string");
      }
      result.column_type[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
    return result;
  }
};

void add_shared_options(CLI::App& command, PackArguments& arguments) {
  PackOptions& options = arguments.options;
  const auto add = [&](const char* name, auto& value, const char* placeholder, const char* help) {
    return command.add_option(name, value, help)->type_name(placeholder);
  };
  add("INPUT", arguments.inputs, "", "Files, folders, globs, or - for standard input")->required();
  add("-o,--output", arguments.output, "DIR", "The dataset's folder")->required();
  add("--format", options.format, "arrow|parquet", "The shards' format (arrow; parquet for text)");
  add("--shard-rows", options.shard_rows, "N", "Most rows in a shard (5000 for images)");
  add("--shard-size", arguments.shard_size, "SIZE", "Most bytes in a shard (512MB)");
  add("--config", options.config, "NAME", "One of the configs in an input's dataset card");
  add("--split", options.split, "NAME", "Put every row in this split, whatever the inputs show");
  add("--validation", options.validation, "SHARE", "Share of train for validation, chosen by id");
  add("--test", options.test, "SHARE", "Share of train for test, chosen by id");
  add("--id-column", options.id_column, "NAME", "The id: md5 for images, else id");
  command.add_flag("--append", options.append, "Add the rows that the dataset lacks");
  command.add_flag("--overwrite", options.overwrite,
                   "Replace the dataset, once the new one is whole");
  add("--max-rejects", options.max_rejects, "N|P%", "Fail past this many bad rows (1% or 10)");
  add("--encoding", options.encoding, "NAME", "Of text without a byte-order mark (UTF-8)");
  add("--delimiter", options.delimiter, "CHAR", "Of a CSV, if it is not found rightly; or tab");
  add("--column-type", arguments.column_types, "NAME=TYPE", "Set a column's type; may be repeated")
      ->allow_extra_args(false);
  add("--input-name", options.input_name, "NAME", "Tell this standard input from earlier ones");
  add("--threads", options.threads, "N", "Worker threads (one for each core)");
  command.add_flag("--no-sync", options.no_sync, "Faster, but not safe against a power failure");
  command.add_flag("--plan-only", options.plan_only, "Only cut the work into tasks, for `run`");
  command.add_flag("-q,--quiet", options.quiet, "No progress bar or summary");
  command.add_flag("--json", arguments.json, "Print the summary as JSON");
}

std::shared_ptr<PackArguments> add_recipe(CLI::App& command, decltype(&pack_table) pack) {
  auto arguments = std::make_shared<PackArguments>();
  add_shared_options(command, *arguments);
  command.callback([arguments, pack] {
    prepare_signals();
    const std::vector<Input> inputs(arguments->inputs.begin(), arguments->inputs.end());
    print_summary(pack(inputs, arguments->output, arguments->complete_options()),
                  arguments->options.quiet, arguments->json);
  });
  return arguments;
}

void add_root(CLI::App& command, PackOptions& options) {
  command.add_option("--root", options.root, "The folder that relative paths start from")
      ->type_name("DIR");
}

void add_text(CLI::App& pack) {
  CLI::App& text = *pack.add_subcommand("text", "Pack text with its tokens and other columns");
  text.footer(
      "Example: shardsmith pack text corpus.jsonl.gz -o dataset --tokenizer tokenizer.json --eos");
  PackArguments& arguments = *add_recipe(text, pack_text);
  PackOptions& options = arguments.options;
  TokenizerOptions& tokenizer = arguments.tokenizer_options;
  const auto add = [&](const char* name, auto& value, const char* placeholder, const char* help) {
    return text.add_option(name, value, help)->type_name(placeholder);
  };
  add("--tokenizer", arguments.tokenizer, "FILE", "A .model, tokenizer.json or tiktoken rank file")
      ->required();
  add("--pattern", tokenizer.pattern, "NAME", "A rank file's encoding, such as cl100k_base");
  add("--text-column", options.text_column, "NAME", "The column to tokenize (text)");
  text.add_flag("--lines", options.lines, "Each line of a plain text file is a document");
  text.add_flag("--bos", options.bos, "Begin each document with the BOS token");
  text.add_flag("--eos", options.eos, "End each document with the EOS token");
  add("--bos-token", tokenizer.bos_token, "TOKEN", "In place of the tokenizer's own");
  add("--eos-token", tokenizer.eos_token, "TOKEN", "In place of the tokenizer's own");
  text.add_flag("--parse-special", tokenizer.parse_special,
                "A special token's spelling in a document gives that token");
  text.add_flag("--drop-text", options.drop_text, "Keep the tokens but not the text");
  text.get_option("--validation")->description("Share of train for validation, by id (0.01)");
  text.get_option("--test")->description("Share of train for test, by id (0.001)");
}

void add_cgns(CLI::App& pack) {
  CLI::App& cgns = *pack.add_subcommand("cgns", "Pack simulation samples, storing each mesh once");
  cgns.footer("Example: shardsmith pack cgns runs/ -o dataset");
  PackOptions& options = add_recipe(cgns, pack_cgns)->options;
  add_root(cgns, options);
  cgns.add_option("--sample-column", options.sample_column, "A table's column of paths or bytes")
      ->type_name("NAME");
  cgns.add_option("--sample-per", options.sample_per,
                  "file or folder, where names and times should not decide")
      ->type_name("WHAT");
  cgns.add_flag("--float32", options.float32, "Round float64 values, but not times");
}

void add_arrays(CLI::App& pack) {
  CLI::App& arrays =
      *pack.add_subcommand("arrays", "Pack N-dimensional arrays, with a row for each");
  arrays.footer(
      "Example: shardsmith pack arrays scans.csv -o dataset --array-column volume --array-column "
      "mask");
  PackOptions& options = add_recipe(arrays, pack_arrays)->options;
  const auto add = [&](const char* name, auto& value, const char* placeholder, const char* help) {
    return arrays.add_option(name, value, help)->type_name(placeholder)->allow_extra_args(false);
  };
  add_root(arrays, options);
  add("--array-column", options.array_column, "NAME",
      "A column of paths or bytes; may be repeated");
  add("--name", options.name, "DATASET", "The one dataset to take from each HDF5 file");
  add("--codec", options.layout.codec, "NAME", "lz4, lz4hc, zstd, zlib or blosclz");
  add("--level", options.layout.level, "N", "Of compression, from 0 to 9");
  const auto add_list = [&]<typename List>(const char* name, std::optional<List>& list,
                                           const char* help) {
    arrays.add_option_function<List>(
              name, [&list](const List& given) { list = given; }, help)
        ->type_name("A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
  };
  add_list("--patch", options.layout.patch, "The shape of the crops to favour");
  add_list("--chunks", options.layout.chunks, "The shape of a chunk");
  add_list("--blocks", options.layout.blocks, "The shape of a block");
  add_list("--filters", options.layout.filters, "Of shuffle, bitshuffle and bytedelta; or none");
}

void add_csv2arrow(CLI::App& app) {
  struct Arguments {
    std::string csv;
    std::string folder;
    int threads = 0;
  };
  const auto arguments = std::make_shared<Arguments>();
  CLI::App& command = *app.add_subcommand("csv2arrow", "Stand in for HunyuanDiT's csv2arrow.py");
  command.footer("Example: shardsmith csv2arrow captions.csv arrows 8");
  command.add_option("CSV", arguments->csv, "With the columns img_path and text_zh")->required();
  command.add_option("DIR", arguments->folder, "Where 00000.arrow and the rest go")->required();
  command.add_option("POOL_NUM", arguments->threads, "Worker threads")
      ->required()
      ->check(CLI::Range(1, 1 << 20));
  command.callback([arguments] {
    prepare_signals();
    print_summary(
        compat::make_arrow(arguments->csv, arguments->folder, {.threads = arguments->threads}),
        false, false);
  });
}

}  // namespace

void add_pack_commands(CLI::App& app) {
  CLI::App& pack = *app.add_subcommand("pack", "Pack inputs into a dataset")->require_subcommand(1);
  pack.footer("Example: shardsmith pack table rows.csv -o dataset");

  CLI::App& images =
      *pack.add_subcommand("images", "Pack images with their captions and other columns");
  images.footer("Example: shardsmith pack images captions.csv -o dataset --validation 0.01");
  PackOptions& options = add_recipe(images, pack_images)->options;
  add_root(images, options);
  images.add_option("--image-column", options.image_column, "The column of paths or bytes")
      ->type_name("NAME");
  images.add_flag("--hf-images", options.hf_images, "Write Hugging Face's Image feature");

  add_text(pack);
  add_arrays(pack);
  add_cgns(pack);

  CLI::App& table = *pack.add_subcommand("table", "Pack rows as they are");
  table.footer("Example: shardsmith pack table 'logs/*.jsonl.gz' -o dataset");
  add_recipe(table, pack_table);

  add_worker_commands(app);
  add_csv2arrow(app);
}

}  // namespace shardsmith::cli
