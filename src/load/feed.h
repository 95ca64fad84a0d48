#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "dataset/row_store.h"
#include "load/options.h"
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

/// Reads batches of numbered items: rows, or windows of tokens. For a mix with phases, it has each
/// source's items once, one source after another. Thread-safe.
class Feed {
 public:
  virtual ~Feed() = default;

  virtual int64_t size() const = 0;
  virtual Batch read(std::span<const int64_t> items, const ReadContext& context) const = 0;
  virtual std::string place_of(int64_t item) const = 0;
  virtual std::vector<double> repeats() const = 0;
  /// Adds those of its options that change the batches to the hash of a loader's state.
  virtual void add_options(Hasher& /*hasher*/) const {}
  /// Appends the rows that an item is made from.
  virtual void add_rows(int64_t item, std::vector<SourceRow>& rows) const = 0;

  // For examples of tokens.

  virtual int64_t length_of(int64_t /*item*/) const { return 0; }
  virtual int64_t left_out() const { return 0; }
  virtual int64_t overlong() const { return 0; }

  // For a mix with phases.

  /// Where each source's items start.
  virtual const RowIndex& sources() const = 0;
  /// Tells a source's items from other data, whatever other columns it has.
  virtual uint64_t identify(size_t source) const = 0;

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

/// Of parts with these sizes.
inline RowIndex end_to_end(std::span<const int64_t> sizes) {
  std::vector<int64_t> starts = {0};
  for (const int64_t size : sizes) starts.push_back(starts.back() + size);
  return RowIndex(std::move(starts));
}

/// The rows that a loader's items are the numbers of.
Dataset item_rows(const Dataset& dataset);

/// Its batches lack the columns that are `unread`.
std::unique_ptr<Feed> row_feed(const Dataset& dataset, const std::vector<std::string>& unread = {});

/// Null unless the options ask for windows. Throws UsageError if the data has no tokens, and
/// DataError for an example that is too long.
std::unique_ptr<Feed> window_feed(const Dataset& dataset, const LoaderOptions& options,
                                  std::vector<std::string>& warnings);

}  // namespace shardsmith
