#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "dataset/manifest.h"
#include "pack/sources/source.h"

namespace shardsmith {

/// A task is the records of a few spans, each from one input.
struct TaskSpan {
  size_t input = 0;
  Span span;

  bool operator==(const TaskSpan& other) const {
    return std::tie(input, span.first, span.records, span.digest) ==
           std::tie(other.input, other.span.first, other.span.records, other.span.digest);
  }
};
using Task = std::vector<TaskSpan>;

/// Which records of each input are wanted.
struct RecordRange {
  int64_t begin = 0;
  int64_t end = std::numeric_limits<int64_t>::max();
};

struct PlannedChunk {
  Chunk chunk;
  const InputFile* input;
  bool starts_input;
  /// The shares of all inputs that are done before and with it; negative where unknown.
  double fraction_before;
  double fraction_after;
};

using Emit = std::function<void(PlannedChunk)>;

/// Records that were consumed before are no longer what they were.
class InputChanged : public ConflictError {
 public:
  InputChanged(const std::string& message, bool in_dataset)
      : ConflictError(message), committed(in_dataset) {}
  /// Whether they are in the dataset, rather than only staged.
  bool committed;
};

/// Walks the inputs once, cutting their new records into tasks by content alone. It passes over
/// the records that the dataset holds, checking them against their digests; any method may throw
/// InputChanged. The arguments must outlive it.
class Planner {
 public:
  Planner(std::span<const InputFile> inputs, std::span<const InputEntry> entries,
          const SourceContext& context, RecordRange range);

  /// Emits the chunks of the next task and returns its spans, of which there are none at the end.
  Task cut_task(const Emit& emit);

  /// Passes over a task that has been run, checking that its records come next.
  void replay(std::span<const TaskSpan> task);

  /// Moves on to the start of one of these tasks. Of the earlier ones, it reads and checks only the
  /// records that lie in the same input.
  void pass_to(std::span<const Task> tasks, size_t task);

  /// The input that has a record which the dataset lacks, if any. The planner is then used up.
  const InputFile* find_new_record();

 private:
  double fraction() const;
  int64_t seek();
  Chunk read(int64_t max_records, Hasher& digest);
  bool skip(int64_t max_records, Hasher& digest);
  void check(const Span& span, bool committed);
  void next_input();

  std::span<const InputFile> inputs_;
  std::span<const InputEntry> entries_;
  const SourceContext& context_;
  RecordRange range_;

  size_t input_ = 0;
  std::unique_ptr<Source> source_;
  int64_t position_ = 0;
  size_t next_committed_ = 0;
  int64_t bytes_before_ = 0;
  int64_t total_bytes_ = 0;
};

}  // namespace shardsmith
