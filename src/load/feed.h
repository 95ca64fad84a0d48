#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "dataset/row_store.h"
#include "shardsmith/loader.h"

namespace shardsmith {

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
};

/// Throws UsageError if the data has no tokens.
std::unique_ptr<Feed> window_feed(const Dataset& dataset, int64_t context,
                                  const std::vector<std::string>& fields);

}  // namespace shardsmith
