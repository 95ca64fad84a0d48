#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "dataset/row_store.h"
#include "load/pool/units.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// Items that a feed has decoded, in a form of its own, for batches to be made from later.
struct Decoded {
  virtual ~Decoded() = default;
};
struct DecodedItem {
  const Decoded* decoded;
  int64_t index;
};

/// Reads batches of numbered items: rows, or windows of tokens. Thread-safe.
class Feed {
 public:
  virtual ~Feed() = default;

  virtual int64_t size() const = 0;
  virtual Batch read(std::span<const int64_t> items, const ReadContext& context) const = 0;
  virtual std::string place_of(int64_t item) const = 0;
  virtual std::vector<double> repeats() const = 0;
  /// Adds those of its options that change the batches to the hash of a loader's state.
  virtual void add_options(Hasher& /*hasher*/) const {}

  // The rest is for a pool. Only cost() is quick.

  virtual PageCost cost() const = 0;
  /// About the size of an item once it is decoded.
  virtual int64_t item_bytes() const = 0;
  virtual Units units(int64_t pool_bytes) const = 0;
  virtual std::unique_ptr<const Decoded> decode(std::span<const int64_t> items,
                                                const ReadContext& context) const = 0;
  /// What read() would give for them. There is at least one.
  virtual Batch collate(std::span<const DecodedItem> items) const = 0;
};

std::unique_ptr<Feed> row_feed(const Dataset& dataset);

/// Throws UsageError if the data has no tokens.
std::unique_ptr<Feed> window_feed(const Dataset& dataset, int64_t context,
                                  const std::vector<std::string>& fields);

}  // namespace shardsmith
