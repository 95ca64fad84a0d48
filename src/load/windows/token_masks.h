// Columns beside the tokens that say which of them are trained on.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "columns/cells.h"

namespace shardsmith {

/// The label of a token that is not trained on, as PyTorch's losses know it.
constexpr int64_t kIgnoredLabel = -100;

bool holds_number_lists(const TypePtr& column);
/// An element of such a list, or NaN for a null.
double number_at(const arrow::ArrayData& values, int64_t i);

/// Those of `names` that are masks in this schema. Throws UsageError for one that is named as a
/// mask but cannot be one. Examples that were stored with padding have an `attention_mask`.
std::vector<std::string> mask_columns(const arrow::Schema& schema,
                                      const std::vector<std::string>& names, bool are_examples);

/// Multiplies the `weights` of a document's tokens, from its `first` on, by what its `mask` from
/// this column gives them. Throws DataError if the mask does not fit the tokens.
void apply_mask(const std::string& column, Run mask, Run tokens, int64_t first,
                std::span<float> weights);

}  // namespace shardsmith
