#pragma once

#include <cstdint>
#include <string>

#include "columns/buffers.h"

namespace shardsmith {

enum class Notation : bool {
  /// Complete. Binary values are in base64; times and decimals are strings; floats may be NaN,
  /// Infinity or -Infinity, as Python writes and reads them.
  kJson,
  /// Like JSON, but binary values show their size, and long lists are cut short.
  kBrief,
};

void append_value(std::string& text, const arrow::ArrayData& array, int64_t row, Notation notation);

/// Of a float of any width.
double float_at(const arrow::ArrayData& array, int64_t row);

/// A boolean, number, time or decimal as text, such as "true", "7", "0.5" or "2024-05-01".
std::string scalar_text(const arrow::ArrayData& array, int64_t row);

}  // namespace shardsmith
