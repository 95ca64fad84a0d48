#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace CLI {
class App;
}

namespace shardsmith {
struct PackSummary;
}

namespace shardsmith::cli {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

/// Each adds subcommands whose callbacks do the work, and throw on failure.
void add_pack_commands(CLI::App& app);
void add_worker_commands(CLI::App& app);
void add_edit_commands(CLI::App& app);
void add_read_commands(CLI::App& app);
void add_array_commands(CLI::App& app);
void add_export_commands(CLI::App& app);
void add_completion_command(CLI::App& app);

/// What is wrong with the names of the commands and options among these, or nothing.
std::string find_mistake(const CLI::App& app, std::span<char* const> arguments);

/// Of the named array or, without a name, of each in the file.
void show_array_info(const std::string& path, const std::optional<std::string>& name, bool json,
                     bool decode);

/// For commands that write.
void prepare_signals();
void print_summary(const PackSummary& summary, bool quiet, bool json);

/// Writes to standard output. Throws StorageError if that fails.
void print(std::string_view text);
/// Writes a line to standard error, after the program's name.
void tell(std::string_view message);

}  // namespace shardsmith::cli
