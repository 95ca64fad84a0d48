// Batches for training.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "shardsmith/buckets.h"
#include "shardsmith/dataset.h"
#include "shardsmith/decode.h"
#include "shardsmith/runtime.h"

namespace arrow {
class Buffer;
}

namespace shardsmith {

/// docs/training.md and docs/language-models.md explain these.
struct LoaderOptions {
  /// For each rank.
  int64_t batch_size = 1;
  uint64_t seed = 0;
  bool shuffle = true;
  /// The shuffle keeps runs of this many rows or windows together.
  int64_t block = 1;
  int64_t rank = 0;
  int64_t world_size = 1;
  /// "short", "drop" or "pad"
  std::string remainder = "short";

  /// Makes windows of tokens.
  std::optional<int64_t> context;
  /// Makes batches of images that share a bucket.
  std::vector<Bucket> buckets;
  int64_t min_size = 0;
  /// Extents on the arrays' last axes; -1 is a whole axis.
  Shape crop;
  /// Any of these makes tensors of samples' fields. With `context`, `fields` names those wanted.
  std::optional<int64_t> steps;
  std::optional<int64_t> points;
  std::vector<std::string> fields;

  /// The most that compute at once for this loader, the reads within a batch included.
  int threads = 0;
  /// Of the batches that are read ahead. One is read ahead in any case.
  int64_t prefetch_bytes = int64_t{256} << 20;
  /// Shuffles pages, and then the rows of about this many decoded bytes, over all ranks together.
  std::optional<int64_t> pool_bytes;

  /// Makes tensors of images.
  std::optional<Decode> decode;
  /// For an image that does not decode: "raise", or "replace" its row with another.
  std::string on_error = "raise";

  /// How documents fill a window: "stream" cuts them anywhere, "whole" fits whole ones into it, and
  /// "none", which needs no `context`, pads one in each row.
  std::string packing = "stream";
  /// The tensors of a batch of tokens: "shifted" or "transformers".
  std::string style = "shifted";
  /// For an example that is longer than `context`: "error", "cut" or "drop".
  std::string overlong = "error";
  /// With packing "none", makes each global batch of examples of similar lengths.
  bool group_by_length = false;
  /// By a tensor's name, what it holds where there is no token, or where an array is smaller than
  /// the crop. For crops, the empty name stands for all other tensors.
  std::map<std::string, double> pad;

  /// If it is not empty, the names of the axes that `crop` has the extents of.
  Dims crop_dims;
  /// A column of masks, and the share of crops that are centred on one of its nonzero values.
  std::optional<std::pair<std::string, double>> foreground;
  /// The tensors and columns of these names become float32, less the mean and over the deviation.
  Stats normalize;
  /// Makes one graph of the meshes of a batch's samples.
  bool graph = false;
};

/// A row of a loader's dataset or, if that is a mix, of one of its sources.
struct SourceRow {
  /// The source's number in the mix, and so on down if that is a mix too.
  std::vector<int64_t> source;
  int64_t row;

  bool operator==(const SourceRow&) const = default;
};

/// A row that could not be decoded, and the one that stands in for it.
struct Replacement {
  /// In the batch.
  int64_t index;
  int64_t item;
  int64_t stand_in;
  /// It names the shard and the row.
  std::string cause;
};

struct BatchTensor {
  std::string name;
  /// In NumPy's notation.
  std::string dtype;
  Shape shape;
  /// In C order, and writable.
  std::shared_ptr<arrow::Buffer> bytes;
};

struct Batch {
  /// The numbers of its rows or windows.
  std::vector<int64_t> items;
  /// Where the first of them stands among all ranks' items of the epoch.
  int64_t position = 0;
  /// The columns that did not become tensors. Null for windows.
  std::shared_ptr<arrow::Table> table;
  std::vector<BatchTensor> tensors;
  /// What the loader has found amiss in the data so far, such as arrays of different scales.
  std::vector<std::string> warnings;
  std::vector<Replacement> replaced;
};

/// An epoch's batches, read ahead on other threads until this is destroyed. For one thread.
class SHARDSMITH_API BatchStream {
 public:
  struct State;

  explicit BatchStream(std::unique_ptr<State> state);
  BatchStream(BatchStream&&) noexcept;
  BatchStream& operator=(BatchStream&&) = delete;
  ~BatchStream();

  /// Nothing after the last. Throws as Loader::batch does.
  std::optional<Batch> next(const ProgressCallback& on_wait = {});

 private:
  std::unique_ptr<State> state_;
};

/// A batch follows from the data, the options, the epoch and the step, so those last two are all
/// the state of a run. Copies are cheap, and every method is thread-safe.
class SHARDSMITH_API Loader {
 public:
  struct Plan;

  /// Throws UsageError for options that do not fit each other or the data.
  Loader(const Dataset& dataset, const LoaderOptions& options);

  /// The rows or windows that an epoch is drawn from, over all ranks.
  int64_t size() const;
  /// In each epoch, and on every rank.
  int64_t steps() const;
  /// That read ahead.
  int threads() const;
  /// Errors name the shard and the row.
  Batch batch(int64_t epoch, int64_t step) const;
  BatchStream stream(int64_t epoch, int64_t first_step = 0) const;

  /// Equal for loaders that give the same global batches, whatever their ranks and threads.
  std::string fingerprint() const;
  /// Whether the dataset is a mix with phases.
  bool has_phases() const;
  /// For such a mix: equal for loaders that draw the same items in all earlier epochs and in the
  /// first `drawn` places of this one, whatever comes later. Throws RangeError past size().
  std::string fingerprint(int64_t epoch, int64_t drawn) const;
  /// The rows that this rank's batch is made from, in its order. Throws RangeError.
  std::vector<SourceRow> rows_of(int64_t epoch, int64_t step) const;
  /// Where one of a batch's items lies, for a message.
  std::string place_of(int64_t item) const;
  /// For a mix, how often an epoch goes through each source.
  std::vector<double> repeats() const;
  /// How many rows are in no bucket, or how many examples are empty or dropped.
  int64_t left_out() const;
  /// How many examples are cut or dropped for their length.
  int64_t overlong() const;
  /// What was found when it was made, such as that it will be slow.
  const std::vector<std::string>& warnings() const;

 private:
  std::shared_ptr<const Plan> plan_;
};

}  // namespace shardsmith
