#pragma once

#include <string>
#include <vector>

#include "load/windows/token_stream.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// The tensors of a batch of windows, written a piece of a document at a time. Thread-safe.
class WindowArrays {
 public:
  /// All of them, unless `fields` names some. Throws UsageError.
  WindowArrays(int64_t context, const std::vector<std::string>& fields);

  /// Its values are not set.
  Batch allocate(int64_t windows) const;
  void fill(Batch& batch, int64_t window, const TokenStream::Piece& piece) const;

 private:
  enum Kind : uint8_t { kInputIds, kLabels, kPositionIds, kDocumentBoundaries, kLossMask };

  int64_t context_;
  std::vector<Kind> kinds_;
};

}  // namespace shardsmith
