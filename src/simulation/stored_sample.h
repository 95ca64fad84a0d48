#pragma once

// A sample as its row holds it; docs/format.md has the column's type.

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/shape.h"
#include "columns/buffers.h"

namespace shardsmith {

/// A value up to this size lies in the row, where naming it would take as much.
constexpr int64_t kLargestInRow = 64;

/// What names an array: the hash of its dtype, shape and bytes.
Digest hash_array(std::string_view dtype, const Shape& shape, std::string_view bytes);

struct StoredNode {
  std::string path;
  std::string label;
  /// Empty if it has no value.
  std::string dtype;
  Shape shape;
  int64_t bytes = 0;
  /// A small value itself.
  std::string data;
  /// Of a larger one: its name, and where it lies. Staged rows do not know the place yet.
  Digest hash{};
  int32_t file = -1;
  int64_t offset = -1;

  bool is_in_file() const { return bytes > kLargestInRow; }
};

struct StoredSample {
  std::vector<double> times;
  /// For each time, the positions of its tree's nodes, each before its children.
  std::vector<std::vector<int32_t>> steps;
  /// Each once, however many steps have it.
  std::vector<StoredNode> nodes;
  std::vector<std::string> files;
  /// Whether the nodes, as they stand, are the one tree that all steps came in.
  bool whole = false;
};

/// Builds a column, with a null for each null pointer.
DataPtr encode_samples(std::span<const StoredSample* const> samples);

/// The row must not be null. Throws DataError for one that contradicts itself.
StoredSample decode_sample(const arrow::ArrayData& column, int64_t row);

/// A column with at least one row, in which `change` has been given each sample.
DataPtr with_samples_changed(const arrow::ArrayData& column,
                             const std::function<void(StoredSample&)>& change);

}  // namespace shardsmith
