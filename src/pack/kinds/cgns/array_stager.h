#pragma once

#include <array>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/ordered_queue.h"
#include "dataset/manifest.h"
#include "simulation/array_file.h"
#include "simulation/stored_sample.h"

namespace shardsmith {

class WorkFolder;

/// Stages the distinct arrays of one task after another. One thread at a time may use it.
///
/// What tasks have in common is mostly meshes, and comes early. So meshes have files of their own,
/// and files start small: a commit that removes copies then leaves the bulk alone.
class ArrayStager {
 public:
  ArrayStager(const WorkFolder& work, int64_t largest_file);

  /// Calls `load` unless this task has the array already.
  void put(const Digest& hash, bool is_mesh, const std::function<BufferPtr()>& load);
  /// Arrays that no kept sample has are gone by the end of the task.
  void keep(const StoredSample& sample);
  /// Returns the task's files, which are then on the disk.
  std::vector<BlobEntry> end_task();

 private:
  struct Stream {
    std::optional<ArrayFileWriter> writer;
    std::string scratch;
    int64_t limit = 0;
  };

  void close(Stream& stream);

  const WorkFolder& work_;
  int64_t largest_file_;
  std::array<Stream, 2> streams_;
  std::unordered_map<Digest, bool, DigestHash> is_kept_;
  std::vector<BlobEntry> files_;
  // Few files wait for the disk at once.
  OrderedQueue closer_{{.threads = {1, Threads::kBlockingIo}, .most_jobs = 4}};
};

/// Stages a copy of a file with only the arrays that are wanted. Returns the file itself if all
/// are, and nothing if none is. It lies at `path` or, without one, is staged.
std::optional<BlobEntry> keep_arrays(const WorkFolder& work, const BlobEntry& file,
                                     const std::function<bool(const Digest&)>& is_wanted,
                                     std::string path = "");

}  // namespace shardsmith
