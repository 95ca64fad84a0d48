#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace CLI {
class App;
}

namespace shardsmith::cli {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

/// Each adds subcommands whose callbacks do the work, and throw on failure.
void add_pack_commands(CLI::App& app);
void add_read_commands(CLI::App& app);
void add_array_commands(CLI::App& app);
void add_export_commands(CLI::App& app);

/// Of the named array or, without a name, of each in the file.
void show_array_info(const std::string& path, const std::optional<std::string>& name, bool json);

/// Writes to standard output. Throws StorageError if that fails.
void print(std::string_view text);
/// Writes a line to standard error, after the program's name.
void tell(std::string_view message);

}  // namespace shardsmith::cli
