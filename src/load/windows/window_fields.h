#pragma once

#include <string>
#include <vector>

#include "load/windows/token_values.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// One tensor of a batch of tokens.
struct WindowField {
  enum class Kind : uint8_t {
    // With a value for each position.
    kInputIds,
    kLabels,
    kPositionIds,
    kDocumentBoundaries,
    kLossMask,
    kAttentionMask,
    kSequenceNumbers,
    kCarried,
    // For the whole batch.
    kSequenceEnds,
    kLongestSequence,
    kUseCache,
  };

  Kind kind;
  /// Its name and, if it has a value for each position, its type.
  TokenValues values;
  /// Where there is no token.
  double pad = 0;
};

/// What the options ask a batch of tokens to hold.
struct WindowFields {
  /// Throws UsageError.
  WindowFields(const Dataset& dataset, const LoaderOptions& options);

  std::vector<WindowField> tensors;
  /// With one example in a row, the columns that come as they are.
  std::vector<std::string> columns;

  bool has(WindowField::Kind kind) const;
  std::vector<TokenValues> carried() const;
};

}  // namespace shardsmith
