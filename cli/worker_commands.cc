#include <CLI/CLI.hpp>
#include <memory>
#include <sstream>

#include "commands.h"
#include "shardsmith/error.h"
#include "shardsmith/planned_pack.h"

namespace shardsmith::cli {
namespace {

struct WorkerArguments {
  std::string folder;
  std::string worker = "0/1";
  WorkerOptions options;
  bool json = false;
};

std::shared_ptr<WorkerArguments> add_worker_options(CLI::App& command) {
  auto arguments = std::make_shared<WorkerArguments>();
  command.add_option("DIR", arguments->folder, "The output folder of `pack --plan-only`.")
      ->required();
  command
      .add_option("--threads", arguments->options.threads,
                  "The most threads to use. Default: one for each core.")
      ->type_name("N");
  command.add_flag("-q,--quiet", arguments->options.quiet, "Show no progress bar and no summary.");
  command.add_flag("--json", arguments->json, "Print the summary as JSON.");
  return arguments;
}

void run_share(const WorkerArguments& arguments) {
  prepare_signals();
  std::istringstream text(arguments.worker);
  int64_t worker = 0;
  int64_t workers = 0;
  char slash = 0;
  if (!(text >> worker >> slash >> workers) || slash != '/' || !text.eof()) {
    throw UsageError("--worker takes K/N, with K from 0 to N - 1");
  }
  PlannedPack plan(arguments.folder, arguments.options);
  const std::vector<int64_t> tasks = plan.share(worker, workers);
  const PackSummary summary = plan.run(tasks);
  for (const std::string& warning : summary.warnings) tell("warning: " + warning);
  if (arguments.json) {
    print(summary.to_json());
  } else if (!arguments.options.quiet) {
    print("Worker " + arguments.worker + " is done with its " + std::to_string(tasks.size()) +
          " of " + std::to_string(plan.tasks()) + " tasks. It staged " +
          std::to_string(summary.rows) + " rows and rejected " + std::to_string(summary.rejected) +
          ".\n");
  }
}

}  // namespace

void add_worker_commands(CLI::App& app) {
  CLI::App& run = *app.add_subcommand("run", "Do one worker's tasks of a planned pack");
  run.footer("Example: shardsmith run dataset --worker 3/100");
  const auto running = add_worker_options(run);
  run.add_option("--worker", running->worker,
                 "This is worker K of N, counted from 0. Default: 0/1.")
      ->type_name("K/N");
  run.add_flag("--redo-rejects", running->options.redo_rejects,
               "Also repeat the tasks that rejected rows.");
  run.callback([running] { run_share(*running); });

  CLI::App& commit =
      *app.add_subcommand("commit", "Publish a planned pack whose tasks are all done");
  commit.footer("Example: shardsmith commit dataset");
  const auto committing = add_worker_options(commit);
  commit
      .add_option("--max-rejects", committing->options.max_rejects,
                  "Fail if more rows than this were rejected. Default: the plan's.")
      ->type_name("N|P%");
  commit.callback([committing] {
    prepare_signals();
    print_summary(PlannedPack(committing->folder, committing->options).commit(),
                  committing->options.quiet, committing->json);
  });
}

}  // namespace shardsmith::cli
