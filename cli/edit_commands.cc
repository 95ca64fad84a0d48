#include <CLI/CLI.hpp>
#include <memory>

#include "commands.h"
#include "shardsmith/edit.h"

namespace shardsmith::cli {
namespace {

struct EditArguments {
  std::string folder;
  std::string table;
  std::vector<std::string> columns;
  int64_t number = 1;
  EditOptions options;
  bool json = false;
};

using EditAction = std::function<EditSummary(const EditArguments&)>;

std::pair<CLI::App&, EditArguments&> add_edit(CLI::App& app, const std::string& name,
                                              const char* help, const char* example,
                                              EditAction action) {
  const auto arguments = std::make_shared<EditArguments>();
  CLI::App& command = *app.add_subcommand(name, help);
  command.footer("Example: shardsmith " + name + " dataset" + example);
  command.add_option("DIR", arguments->folder, "The dataset's folder.")->required();
  command
      .add_option("--threads", arguments->options.threads,
                  "The most threads to use. Default: one for each core.")
      ->type_name("N");
  command.add_flag("-q,--quiet", arguments->options.quiet, "Show no progress bar and no summary.");
  command.add_flag("--json", arguments->json, "Print the summary as JSON.");
  command.callback([arguments, action = std::move(action)] {
    prepare_signals();
    const EditSummary summary = action(*arguments);
    for (const std::string& warning : summary.warnings) tell("warning: " + warning);
    if (arguments->json || !arguments->options.quiet)
      print(arguments->json ? summary.to_json() : summary.to_text());
  });
  return {command, *arguments};
}

void add_table_edit(CLI::App& app, const std::string& name, const char* help, const char* example,
                    EditSummary (*edit)(const std::string&, const EditTable&, const EditOptions&)) {
  auto [command, given] =
      add_edit(app, name, help, example, [edit](const EditArguments& arguments) {
        EditOptions options = arguments.options;
        if (!arguments.columns.empty()) options.columns = arguments.columns;
        return edit(arguments.folder, arguments.table, options);
      });
  const bool deletes = name == "delete";
  command
      .add_option(
          "FILE", given.table,
          deletes ? "A table of keys, a .txt file with a key on each line, or - for standard input."
                  : "A table in CSV, JSON Lines, Parquet or Arrow, or - for standard input.")
      ->required();
  std::string keys = "The key columns, by which rows are matched.";
  if (deletes) keys += " Default: all of the table's.";
  if (name == "add-columns") keys += " Default: by position, in a dataset with one split.";
  command.add_option("--on", given.options.on, keys)
      ->type_name("A,B")
      ->delimiter(',')
      ->allow_extra_args(false);
  if (!deletes) {
    command.add_option("--columns", given.columns, "The table's columns to use. Default: all.")
        ->type_name("A,B")
        ->delimiter(',')
        ->allow_extra_args(false);
  }
  command
      .add_option("--encoding", given.options.encoding,
                  "The encoding of a text file without a byte-order mark. Default: UTF-8.")
      ->type_name("NAME");
  command
      .add_option("--delimiter", given.options.delimiter,
                  "The delimiter of a CSV file: one character, or 'tab'. Default: detected.")
      ->type_name("CHAR");
}

void add_history(CLI::App& app) {
  const auto arguments = std::make_shared<EditArguments>();
  CLI::App& command =
      *app.add_subcommand("history", "List a dataset's revisions, and what each did");
  command.footer("Example: shardsmith history dataset");
  command.add_option("DIR", arguments->folder, "The dataset's folder.")->required();
  command.add_flag("--json", arguments->json, "Print JSON.");
  command.callback([arguments] {
    const std::vector<Revision> revisions = history(arguments->folder);
    print(arguments->json ? to_json(revisions) : to_text(revisions));
  });
}

}  // namespace

void add_edit_commands(CLI::App& app) {
  add_table_edit(app, "add-columns", "Add a table's columns, without rewriting a shard",
                 " scores.csv --on id", add_columns);
  auto [dropping, dropped] =
      add_edit(app, "drop-columns", "Remove columns", " score", [](const EditArguments& given) {
        return drop_columns(given.folder, given.columns, given.options);
      });
  dropping.add_option("COLUMN", dropped.columns, "The columns to remove.")->required();
  add_table_edit(app, "update", "Replace values in the rows that a table's keys match",
                 " captions.csv --on id", update);
  add_table_edit(app, "delete", "Delete the rows whose keys are in a file", " takedown.txt --on id",
                 delete_rows);
  add_edit(app, "compact", "Move added columns into the shards, and join small shards", "",
           [](const EditArguments& given) { return compact(given.folder, given.options); });
  add_history(app);
  auto [restoring, restored] = add_edit(app, "restore", "Make an earlier revision the current one",
                                        " 3", [](const EditArguments& given) {
                                          return restore(given.folder, given.number, given.options);
                                        });
  restoring.add_option("REVISION", restored.number, "A revision that `history` lists.")->required();
  auto [freeing, freed] = add_edit(
      app, "vacuum", "Permanently delete earlier revisions and their files", "",
      [](const EditArguments& given) { return vacuum(given.folder, given.number, given.options); });
  freeing.add_option("--keep", freed.number, "How many of the newest revisions stay. Default: 1.")
      ->type_name("N");
}

}  // namespace shardsmith::cli
