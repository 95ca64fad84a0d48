#pragma once

// Lists of integers, such as documents' tokens, read a part at a time.

#include <cstdint>
#include <vector>

#include "columns/cells.h"

namespace shardsmith {

bool is_integer_list(const arrow::DataType& type);

/// Integers in a row, which need not be aligned.
struct Integers {
  const char* bytes = nullptr;
  int width = 0;
  bool is_signed = false;

  /// Those of an array of integers, from this one on.
  static Integers of(const arrow::ArrayData& array, int64_t start);

  void widen(int64_t first, int64_t count, int64_t* out) const;
};

/// Some elements of one row's list, which is believed to have `list_length`.
struct ListPart {
  int64_t row;
  int64_t list_length;
  int64_t start;
  int64_t length;
};

/// The part where it lies in an array of lists. It has no bytes if the list has another length, or
/// may hold a null.
Integers part_in_place(const arrow::ArrayData& lists, const ListPart& part);

/// Of each list. A null has no elements, and no list counts more than 2^31 - 1.
void append_list_lengths(const Run& lists, std::vector<int32_t>& lengths);

}  // namespace shardsmith
