#include <CLI/CLI.hpp>
#include <new>
#include <string>

#include "commands.h"
#include "shardsmith/error.h"
#include "shardsmith/runtime.h"

namespace shardsmith::cli {
namespace {

int run(int count, char** arguments) {
  CLI::App app("Packs training data into standard shards, and reads any row back.", "shardsmith");
  app.set_version_flag("--version", "shardsmith " + std::string(version()));
  app.require_subcommand(1);
  app.footer("Example: shardsmith pack images captions.csv -o dataset");
  add_pack_commands(app);
  add_read_commands(app);
  add_edit_commands(app);
  add_array_commands(app);
  add_export_commands(app);
  add_completion_command(app);
  try {
    app.parse(count, arguments);
    return 0;
  } catch (const CLI::RuntimeError&) {
    return kFailure;
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    const std::string mistake = find_mistake(app, std::span(arguments, count).subspan(1));
    throw UsageError((mistake.empty() ? error.what() : mistake) + "\nRun with --help for more.");
  }
}

}  // namespace
}  // namespace shardsmith::cli

int main(int count, char** arguments) {
  namespace cli = shardsmith::cli;
  try {
    return cli::run(count, arguments);
  } catch (const shardsmith::UsageError& error) {
    cli::tell(error.what());
    return cli::kWrongUsage;
  } catch (const std::bad_alloc&) {
    cli::tell("out of memory");
  } catch (const std::exception& error) {
    cli::tell(error.what());
  }
  return cli::kFailure;
}
