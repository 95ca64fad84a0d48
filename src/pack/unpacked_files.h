#pragma once

// Warnings about files that a pack leaves behind, since people delete their inputs next.

#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "pack/sources/source.h"

namespace shardsmith {

/// Looks for columns that name files which the pack does not store, such as masks or audio,
/// and for paths that show splits which it does not keep. Thread-safe.
class NamedFiles {
 public:
  explicit NamedFiles(const SourceContext& context) : context_(context) {}

  void check(const Rows& rows, const InputFile& input);

 private:
  void check_splits(const Rows& rows, const InputFile& input);
  bool may_look(const std::string& column);

  const SourceContext& context_;
  std::mutex mutex_;
  /// How many of each column's values have been looked for.
  std::map<std::string, int64_t> lookups_;
  std::map<const InputFile*, std::set<std::string>> splits_;
};

/// Counts the files that no row stands for in folders whose files are listed in tables.
void report_unlisted_files(std::span<const InputFile> inputs, const SourceContext& context);

}  // namespace shardsmith
