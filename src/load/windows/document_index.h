#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "base/cache.h"
#include "load/windows/document_lengths.h"

namespace shardsmith {

/// Finds the documents that hold a token of all documents laid end to end. Thread-safe.
///
/// The rows are cut into sections whose token counts are known: shards if the manifest has theirs,
/// and otherwise one section, which is measured at once. A section's first use counts the tokens of
/// each of its blocks, which is kept. The lengths within a block are cached, and quick to read
/// again.
class DocumentIndex {
 public:
  /// `column` is a list of integers. Throws DataError.
  DocumentIndex(const Dataset& dataset, const std::string& column);
  ~DocumentIndex();

  int64_t tokens() const { return tokens_.rows(); }
  /// Appends the parts of documents that make up these tokens.
  void append_parts(RowRange tokens, std::vector<ListPart>& parts) const;
  /// The row must exist.
  int64_t first_token_of(int64_t row) const;
  std::string place_of(int64_t token) const;

 private:
  void cut_into_shards(const std::vector<ShardSummary>& shards);
  RowIndex measure_blocks(RowRange rows) const;
  const RowIndex& blocks_of(size_t section) const;
  std::shared_ptr<const RowIndex> documents_of(size_t section, size_t block) const;
  std::shared_ptr<const RowIndex> keep(int64_t first_row, std::span<const int32_t> lengths) const;
  [[noreturn]] void fail_count(int64_t row) const;

  DocumentLengths lengths_;
  /// Of the sections.
  RowIndex rows_;
  RowIndex tokens_;
  mutable std::vector<std::atomic<const RowIndex*>> blocks_;
  CacheShare documents_;
};

}  // namespace shardsmith
