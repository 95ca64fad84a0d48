#pragma once

#include <array>
#include <optional>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "dataset/views/row_set.h"
#include "load/feed.h"
#include "load/tensors.h"

namespace shardsmith {

/// The rows that were drawn for a batch. There is at least one.
struct Draw {
  const Feed& feed;
  std::span<const int64_t> items;
  /// One for each row. It follows from the loader's seed, the epoch and the row's position.
  std::span<const uint64_t> seeds;
  /// That of all its rows, if the loader has buckets.
  std::optional<Bucket> bucket;
  ReadContext context;
  /// All the rows of that bucket.
  const RowSet* bucket_rows = nullptr;

  /// Calls visit(i) for each row, and names the row in an error.
  template <typename Visit>
  void for_each_row(const Visit& visit) const {
    for (size_t i = 0; i < items.size(); ++i, heartbeat()) {
      try {
        visit(i);
      } catch (const UsageError& error) {
        fail<DataError>("{}: {}", feed.place_of(items[i]), error.what());
      } catch (const DataError& error) {
        fail<DataError>("{}: {}", feed.place_of(items[i]), error.what());
      }
    }
  }
};

/// Changes a batch of rows after the feed has read it. Thread-safe.
class Stage {
 public:
  virtual ~Stage() = default;

  /// Earlier stages may have removed columns and added tensors.
  virtual void apply(const Draw& draw, Batch& batch) const = 0;
  /// Adds those of its options that change the batches to the hash of a loader's state.
  virtual void add_options(Hasher& /*hasher*/) const {}
  /// Columns that it reads by itself, and that the feed therefore leaves out.
  virtual std::vector<std::string> own_columns() const { return {}; }
  /// Corrects those of its tensors that a batch of no rows has with another first extent than zero.
  virtual void shape_empty(Batch& /*batch*/) const {}
};

/// Returns null unless the options ask for the stage. Throws UsageError if the data does not fit.
using MakeStage = std::unique_ptr<Stage>(const Dataset& rows, const LoaderOptions& options);
MakeStage decode_stage, crop_stage, sample_fields_stage, graph_stage, bucket_stage, normalize_stage;

/// In the order in which they run. The first may replace rows.
inline constexpr std::array kStages = {decode_stage, crop_stage,   sample_fields_stage,
                                       graph_stage,  bucket_stage, normalize_stage};

}  // namespace shardsmith
