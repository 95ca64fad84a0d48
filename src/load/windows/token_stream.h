#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "load/windows/document_index.h"

namespace shardsmith {

/// The tokens of all documents, end to end. Thread-safe.
class TokenStream {
 public:
  /// Only the `columns` can be masks. Throws UsageError if there is no column of tokens.
  TokenStream(const Dataset& dataset, const std::vector<std::string>& columns);

  /// The tokens, and then their masks.
  const Dataset& lists() const { return lists_; }
  const DocumentIndex& documents() const { return documents_; }

  /// Tokens of one document. They and their weights last for the call that is given them.
  struct Piece {
    /// Which of the ranges it is part of, and where in it.
    size_t range;
    int64_t at;
    int64_t length;
    bool ends_document;
    Integers values;
    /// How much each of the `length` tokens counts in the loss. Null if there is no mask.
    const float* weights = nullptr;
  };
  using Take = std::function<void(const Piece&)>;
  /// Gives the ranges' pieces, in no particular order. Throws DataError.
  void read(std::span<const RowRange> ranges, const ReadContext& context, const Take& take) const;

 private:
  void read_parts(std::span<const ListPart> parts, std::span<Piece> pieces,
                  const ReadContext& context, const Take& take) const;
  void read_documents(std::span<const ListPart> parts, std::span<Piece> pieces,
                      const ReadContext& context, const Take& take) const;

  Dataset lists_;
  StorePtr store_;
  DocumentIndex documents_;
};

}  // namespace shardsmith
