#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/row_store.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// What `pack text` calls the column of its documents' lengths.
constexpr const char* kLengthColumn = "token_count";

/// Some of the rows that were traced, all from one column of one store.
struct ListSource {
  /// Null for rows whose lists do not come from one store as they are.
  const RowStore* store;
  int column;
  std::vector<RowRange> ranges;
  /// Of each range's first row, among all that were traced.
  std::vector<int64_t> positions;
};
/// Follows a store's first column through its views.
std::vector<ListSource> list_sources(const RowStore& lists, std::span<const RowRange> ranges);

/// Counts documents' tokens, and reads as few of them as it can. Thread-safe.
class DocumentLengths {
 public:
  /// Enough row groups for every core.
  static constexpr int64_t kRowsAtOnce = 1 << 20;

  /// `column` is a list of integers.
  DocumentLengths(const Dataset& dataset, const std::string& column);

  std::vector<int32_t> measure(RowRange rows) const;
  /// The dataset's shards, if their manifest counts this column's tokens.
  std::vector<ShardSummary> counted_shards() const;
  const RowStore& lists() const { return *lists_; }

 private:
  StorePtr lists_;
  /// Where the first row's list comes from.
  ListSource first_{};
  /// The lengths that `pack text` stored, where the lists' own would have to be decoded.
  std::optional<Dataset> counts_;
};

}  // namespace shardsmith
