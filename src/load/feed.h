#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "dataset/shard_store.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// Makes batches of numbered items: rows, or windows of tokens. Thread-safe.
class Feed {
 public:
  virtual ~Feed() = default;

  virtual int64_t size() const = 0;
  /// `seeds` has one for each item.
  virtual Batch read(std::span<const int64_t> items, std::span<const uint64_t> seeds) const = 0;
  virtual std::string place_of(int64_t item) const = 0;
  virtual std::vector<double> repeats() const = 0;
};

class RowFeed : public Feed {
 public:
  explicit RowFeed(Dataset rows) : rows_(std::move(rows)) {}

  int64_t size() const override { return rows_.size(); }
  Batch read(std::span<const int64_t> items, std::span<const uint64_t> /*seeds*/) const override {
    const SharingLargeValues sharing;
    return {.table = rows_.take(items)};
  }
  std::string place_of(int64_t item) const override { return rows_.place_of(item); }
  std::vector<double> repeats() const override { return rows_.repeats(); }

 private:
  Dataset rows_;
};

/// These throw UsageError if the data is not of their kind.
std::unique_ptr<Feed> window_feed(const Dataset& dataset, int64_t context,
                                  const std::vector<std::string>& fields);
std::unique_ptr<Feed> crop_feed(const Dataset& dataset, const Shape& crop);
std::unique_ptr<Feed> sample_feed(const Dataset& dataset, const LoaderOptions& options);

/// The same columns and tensors, with no items.
Batch emptied(Batch batch);

/// With room for its values, which are not set.
BatchTensor make_tensor(std::string name, std::string dtype, Shape shape);

/// Returns the room for item `i` of a tensor for `count` items, which is made for the first. Throws
/// DataError if the dtype or shape is not that of the first.
std::span<std::byte> room_in(BatchTensor& tensor, size_t i, size_t count, const std::string& dtype,
                             const Shape& shape);

}  // namespace shardsmith
