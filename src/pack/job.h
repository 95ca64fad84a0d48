#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pack/planner.h"
#include "pack/settings.h"
#include "pack/work_folder.h"

namespace shardsmith {

/// All that another process needs to do a planned pack's tasks.
struct Job {
  std::string version;
  std::string kind;
  /// With absolute paths.
  std::vector<Input> inputs;
  /// See pack_for_workers.
  std::string options;
  std::string working_folder;
  /// Of the files that the inputs stood for.
  std::vector<int64_t> sizes;
  /// Each one's `spans` and `whole`, as the planning found them.
  std::vector<std::pair<std::vector<Span>, std::vector<Span>>> packed;
  std::vector<Task> tasks;
  /// A hash of the above, which read() and write() set.
  std::string id;

  /// Throws ConflictError if another version wrote it.
  static std::optional<Job> read(const WorkFolder& work);
  void write(const WorkFolder& work);
};

}  // namespace shardsmith
