#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <memory>
#include <string>
#include <utility>

#include "commands.h"
#include "shardsmith/array.h"
#include "shardsmith/dataset.h"
#include "shardsmith/error.h"
#include "shardsmith/inspect.h"
#include "shardsmith/report.h"

namespace shardsmith::cli {
namespace {

constexpr int64_t kRowsShown = 10;

struct ReadArguments {
  std::vector<std::string> paths;
  bool json = false;
  bool decode = false;
  OpenOptions open;
  std::vector<std::string> columns;
  std::optional<std::string> rows;
  std::optional<std::string> name;
  std::optional<std::string> tokenizer;
  TokenizerOptions tokenizer_options;
  VerifyOptions verify;
};

int64_t parse_row(const std::string& text, int64_t if_empty) {
  if (text.empty()) return if_empty;
  int64_t row = 0;
  const char* const last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, row);
  if (error != std::errc() || end != last) {
    throw UsageError("--rows takes a row such as 7, or a range such as 10:20");
  }
  return row;
}

// As Python's slices, with negative numbers counting from the end.
std::pair<int64_t, int64_t> parse_rows(const std::string& text, int64_t size) {
  const size_t colon = text.find(':');
  const int64_t first = parse_row(text.substr(0, colon), 0);
  if (colon == std::string::npos && (first < -size || first >= size)) {
    throw RangeError("row " + text + " is out of range for " + std::to_string(size) + " rows");
  }
  const auto resolve = [size](int64_t row) {
    return std::clamp<int64_t>(row < 0 ? row + size : row, 0, size);
  };
  const int64_t begin = resolve(first);
  const int64_t end =
      colon == std::string::npos ? begin + 1 : resolve(parse_row(text.substr(colon + 1), size));
  return {begin, std::max(begin, end)};
}

void show(ReadArguments& arguments) {
  if (!arguments.columns.empty()) arguments.open.columns = arguments.columns;
  arguments.open.on_warning = [](const std::string& warning) { tell("warning: " + warning); };
  const Dataset dataset = open(arguments.paths, arguments.open);
  const auto [begin, end] =
      parse_rows(arguments.rows.value_or(":" + std::to_string(kRowsShown)), dataset.size());
  RowRewriter decode;
  if (arguments.tokenizer) {
    const Tokenizer tokenizer(*arguments.tokenizer, arguments.tokenizer_options);
    decode = token_decoder(*dataset.schema(), tokenizer, arguments.open.on_warning);
  }
  constexpr int64_t kRowsAtOnce = 64;
  for (int64_t first = begin; first < end; first += kRowsAtOnce) {
    auto rows = dataset.slice(first, std::min(first + kRowsAtOnce, end));
    if (decode) rows = decode(*rows);
    print(arguments.json ? to_json_lines(*rows) : to_text(*rows, first));
  }
  if (!arguments.rows && end < dataset.size()) {
    tell("these are the first " + std::to_string(end) + " of " + std::to_string(dataset.size()) +
         " rows; --rows A:B shows others");
  }
}

void show_info(ReadArguments& arguments) {
  if (arguments.name || arguments.decode || std::ranges::all_of(arguments.paths, is_array_file)) {
    for (const std::string& path : arguments.paths)
      show_array_info(path, arguments.name, arguments.json, arguments.decode);
    return;
  }
  const DatasetInfo found = info(arguments.paths, arguments.open.config);
  print(arguments.json ? found.to_json() : found.to_text());
}

void check(ReadArguments& arguments) {
  const VerifyReport report = verify(arguments.paths[0], arguments.verify);
  print(arguments.json ? report.to_json() : report.to_text());
  if (!report.ok()) throw CLI::RuntimeError();
}

std::pair<CLI::App&, ReadArguments&> add_command(CLI::App& app, const char* name, const char* help,
                                                 const std::string& example,
                                                 void (*action)(ReadArguments&)) {
  const auto arguments = std::make_shared<ReadArguments>();
  CLI::App& command = *app.add_subcommand(name, help)->footer("Example: shardsmith " + example);
  command
      .add_option("PATH", arguments->paths,
                  "A dataset, or Arrow or Parquet files, folders or globs.")
      ->required();
  command.add_flag("--json", arguments->json, "Print JSON.");
  command.callback([arguments, action] { action(*arguments); });
  return {command, *arguments};
}

void add_config(CLI::App& command, ReadArguments& arguments) {
  command
      .add_option("--config", arguments.open.config,
                  "A config in a Hugging Face dataset card. Default: the card's default.")
      ->type_name("NAME");
}

void add_report(CLI::App& app) {
  const auto paths = std::make_shared<std::pair<std::string, std::string>>();
  CLI::App& command = *app.add_subcommand("report", "Write a page that shows what a dataset holds");
  command.footer("Example: shardsmith report dataset -o page.html");
  command
      .add_option("PATH", paths->first,
                  "A dataset, other Arrow or Parquet files, or an array file.")
      ->required();
  command.add_option("-o,--output", paths->second, "The HTML file to write.")
      ->type_name("PAGE.html")
      ->required();
  command.callback([paths] { write_report(paths->first, paths->second); });
}

}  // namespace

void add_read_commands(CLI::App& app) {
  auto [describing, described] =
      add_command(app, "info", "Show a dataset's splits, columns and size, or an array's layout",
                  "info dataset", show_info);
  describing.get_option("PATH")->description(
      "A dataset; Arrow or Parquet files, folders or globs; or array files or Zarr stores.");
  describing
      .add_option("--name", described.name,
                  "The array in an HDF5 or NetCDF file, or a Zarr group. Default: all.")
      ->type_name("ARRAY");
  describing.add_flag("--decode", described.decode,
                      "Apply an array's scale, offset and missing values.");
  add_config(describing, described);

  auto [showing, shown] = add_command(app, "show", "Print rows",
                                      "show dataset --rows 100:103 --columns caption,width", show);
  showing.add_option("--split", shown.open.split, "The split to show. Default: the only one.")
      ->type_name("NAME");
  add_config(showing, shown);
  showing
      .add_option("--revision", shown.open.revision,
                  "A revision that `history` lists. Default: the newest.")
      ->type_name("N");
  showing
      .add_option("--rows", shown.rows,
                  "A row, or a slice as in Python; --rows=-5: is the last five. Default: 0:10.")
      ->type_name("A:B");
  showing.add_option("--columns", shown.columns, "The columns to show. Default: all.")
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  auto* const decode =
      showing
          .add_option("--decode", shown.tokenizer,
                      "Show tokens as text, with this tokenizer file or model folder.")
          ->type_name("TOKENIZER");
  showing
      .add_option("--pattern", shown.tokenizer_options.pattern,
                  "The encoding of a tiktoken rank file, such as cl100k_base.")
      ->type_name("NAME")
      ->needs(decode);

  auto [checking, checked] =
      add_command(app, "verify", "Check every file against its checksum", "verify dataset", check);
  checking.get_option("PATH")
      ->description("The dataset's folder.")
      ->expected(1)
      ->allow_extra_args(false);
  checking
      .add_option("--threads", checked.verify.threads,
                  "The files that are read at once. Default: one for each core.")
      ->type_name("N");
  checking.add_flag("-q,--quiet", checked.verify.quiet, "Show no progress bar.");

  add_report(app);
}

}  // namespace shardsmith::cli
