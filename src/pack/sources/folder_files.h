#pragma once

#include <optional>
#include <utility>

#include "pack/sources/source.h"

namespace shardsmith {

/// Goes through the files of a folder that is an input, and reports those that give no row.
class FolderFiles {
 public:
  FolderFiles(const InputFile& input, Warnings& warnings)
      : input_(input), warnings_(warnings), walk_(input.folder->walk()) {}

  /// The next file that may be a row. A README beside the splits is none.
  std::optional<io::Entry> next() {
    while (std::optional<io::Entry> file = walk_.next()) {
      const DataFolder& folder = *input_.folder;
      if (folder.is_passed_over(file->name) ||
          (input_.has_row_splits && is_description(file->name))) {
        continue;
      }
      if (folder.is_in_config(file->name)) return file;
      pass_over(file->name);
    }
    return std::nullopt;
  }

  /// The name of the next file that passes the test. The others are reported at the end.
  std::optional<std::string> next_of(const std::function<bool(const io::Entry&)>& is_row) {
    while (std::optional<io::Entry> file = next()) {
      if (is_row(*file)) return std::move(file->name);
      pass_over(file->name);
    }
    report();
    return std::nullopt;
  }

  void pass_over(std::string_view file) { unread_.add(file); }
  /// For when all have been seen.
  void report() { std::exchange(unread_, {}).report(input_.folder->path(), warnings_); }

  const io::FolderWalk& walk() const { return walk_; }

 private:
  const InputFile& input_;
  Warnings& warnings_;
  io::FolderWalk walk_;
  UnreadFiles unread_;
};

}  // namespace shardsmith
