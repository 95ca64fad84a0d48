#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardsmith {

/// The Python literals that NumPy describes types with.
struct Literal {
  enum class Kind : uint8_t { kNumber, kText, kList, kTuple, kDict };
  Kind kind = Kind::kNumber;
  /// True is 1, and False and None are 0.
  int64_t number = 0;
  std::string text;
  /// A dict's keys and values take turns.
  std::vector<Literal> items;

  /// Each of these throws DataError if there is no such thing.
  const Literal& at(size_t position) const;
  const Literal& at(std::string_view key) const;
  /// A number alone is a shape of one dimension.
  std::vector<int64_t> shape() const;

  const Literal* find(std::string_view key) const;
};

/// Throws DataError.
Literal parse_literal(std::string_view text);

/// The text as a Python string.
std::string python_quoted(std::string_view text);

}  // namespace shardsmith
