// Columns with a number for each token, which are packed with their tokens.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "columns/integer_lists.h"
#include "shardsmith/dataset.h"

namespace shardsmith {

/// Such a column as a tensor.
struct TokenValues {
  enum class Type : uint8_t { kBool, kInt64, kFloat32, kFloat64 };

  /// For a list of numbers. Integers are widened to 64 bits, and half floats to 32.
  static TokenValues of(const arrow::Field& field);

  std::string name;
  Type type = Type::kInt64;
  /// For the tokens of a row that has a null there, or of a source without the column.
  double absent = 0;

  const char* dtype() const;
  int64_t width() const;
  void fill(char* out, int64_t count, double value) const;
  /// Appends a part's values. Throws DataError if the list does not fit the tokens.
  void append(Run list, const ListPart& part, std::string& out) const;
};

/// Whether a list of numbers is as long as the tokens in most of a few rows. In a mix, those of any
/// source will do.
bool has_value_for_each_token(const Dataset& dataset, const std::string& column);

}  // namespace shardsmith
