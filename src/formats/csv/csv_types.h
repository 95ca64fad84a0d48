#pragma once

#include <cstdint>
#include <string_view>

namespace shardsmith {

enum class CsvType : uint8_t { kEmpty, kBoolean, kInteger, kFloat, kText };

/// Finds the type of a column from its cells. A column is numbers only if nothing but notation is
/// lost: "007", "+5", "1e5", sixteen digits in a row, and "1.10" beside "1.1" are all text.
class CsvTypeGuess {
 public:
  void add(std::string_view cell);
  void add(CsvType type);
  CsvType type() const;

 private:
  static constexpr int kNone = -1;
  static constexpr int kMixed = -2;

  CsvType type_ = CsvType::kEmpty;
  /// How many decimals each fraction so far has.
  int decimals_ = kNone;
  bool has_trailing_zeros_ = false;
};

}  // namespace shardsmith
