#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/row_store.h"
#include "load/windows/token_values.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// Tokens of one document, and their place in a batch.
struct TokenPiece {
  /// Which of the windows it is part of, and where in it.
  int64_t window;
  int64_t at;
  int64_t length;
  bool ends_document;

  // The rest is set by reading.

  Integers values;
  /// How much each of the `length` tokens counts in the loss. Null if there is no mask.
  const float* weights = nullptr;
  /// The `length` values of one carried column after another.
  std::string_view carried;
};

/// Throws UsageError if there is no column of tokens.
std::string token_column_of(const arrow::Schema& schema);

/// Reads parts of documents, with their masks and the columns that they carry. Thread-safe.
class TokenReader {
 public:
  /// Only the `columns` can be masks. Throws UsageError.
  TokenReader(const Dataset& dataset, std::vector<std::string> columns, bool are_examples,
              std::vector<TokenValues> carried);

  /// The tokens, and then the other columns that are read.
  const Dataset& lists() const { return lists_; }
  Dataset tokens() const;
  /// A hash of the number of rows, which is not zero, and of some rows' ids.
  uint64_t identify() const;

  /// What a piece points to lasts for the call.
  using Take = std::function<void(const TokenPiece&)>;
  /// Fills each part's piece and gives it, in no particular order. Throws DataError.
  void read(std::span<const ListPart> parts, std::span<TokenPiece> pieces,
            const ReadContext& context, const Take& take) const;

 private:
  void read_parts(std::span<const ListPart> parts, std::span<TokenPiece> pieces,
                  const ReadContext& context, const Take& take) const;
  void read_documents(std::span<const ListPart> parts, std::span<TokenPiece> pieces,
                      const ReadContext& context, const Take& take) const;

  Dataset lists_;
  StorePtr store_;
  /// This many of the lists follow the tokens and are masks.
  size_t masks_ = 0;
  std::vector<TokenValues> carried_;
  /// Where each is among the lists, or -1.
  std::vector<int64_t> carried_at_;
};

}  // namespace shardsmith
