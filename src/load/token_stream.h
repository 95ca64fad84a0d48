#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/cache.h"
#include "base/row_index.h"
#include "dataset/row_store.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// The tokens of all documents, end to end. Thread-safe.
///
/// The rows are cut into blocks whose token counts are known: shards, if the manifest has theirs.
/// Within a block, a token is found by the list offsets of a mapped Arrow file, or else by an index
/// of the documents' lengths that is built when first needed and cached.
class TokenStream {
 public:
  /// Only the `columns` can be masks. Throws UsageError if there is no column of tokens.
  TokenStream(const Dataset& dataset, const std::vector<std::string>& columns);

  int64_t size() const { return tokens_.rows(); }
  std::string place_of(int64_t token) const;

  /// Tokens of one document.
  struct Piece {
    /// Which of the ranges it is part of, and where in it.
    size_t range;
    int64_t at;
    /// Integers.
    const arrow::ArrayData* values;
    int64_t start;
    int64_t length;
    bool ends_document;
    /// How much each of the `length` tokens counts in the loss. Null if there is no mask.
    const float* weights = nullptr;
  };
  /// Gives the ranges' pieces, in no particular order. Throws DataError.
  void read(std::span<const RowRange> ranges, const ReadContext& context,
            const std::function<void(const Piece&)>& take) const;

 private:
  struct Block;

  std::shared_ptr<const Block> block(size_t number) const;
  /// The running total of the lengths of these rows, from zero.
  std::vector<int64_t> measure(int64_t begin, int64_t end) const;

  /// The tokens, and then their masks.
  Dataset lists_;
  /// The column that `pack text` adds with the lists' lengths, or else the tokens again.
  Dataset lengths_;
  StorePtr store_;
  bool blocks_are_shards_ = false;
  RowIndex rows_;
  RowIndex tokens_;
  CacheShare blocks_;
};

}  // namespace shardsmith
