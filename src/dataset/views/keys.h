#pragma once

#include <compare>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/hash.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

struct KeyedRow {
  Digest key;
  int64_t row;

  auto operator<=>(const KeyedRow&) const = default;
};

/// Gives each row's number and a hash of all its values, or nothing if one is null. Integers of any
/// width hash alike, and so do all kinds of text, both zeros, and all NaNs. Throws UsageError for a
/// nested column.
void for_each_key(const Dataset& keys,
                  const std::function<void(int64_t, const std::optional<Digest>&)>& visit);

/// Without the rows that have a null.
std::vector<KeyedRow> sorted_keys(const Dataset& keys);

/// Throws UsageError if the two could never have a key in common.
void check_comparable(const Dataset& left, const Dataset& right);

/// A row's values, for a message.
std::string key_text(const Dataset& keys, int64_t row);

}  // namespace shardsmith
