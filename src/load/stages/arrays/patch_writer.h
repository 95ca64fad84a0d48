#pragma once

#include <optional>

#include "base/warnings.h"
#include "dataset/arrays/boxes.h"
#include "load/stages/arrays/normalizer.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// Reads boxes of one column's arrays into a batch, normalized and then padded. Thread-safe.
class PatchWriter {
 public:
  PatchWriter(const std::string& column, const LoaderOptions& options);

  bool pads() const { return pad_.has_value(); }

  /// Of the tensor: float32 if it is normalized, and otherwise wide enough for the padding.
  Dtype dtype_for(const Dtype& stored, Warnings& warnings) const;

  /// Fills `out`, which has that dtype and this shape, from its start on each axis.
  void write(const ArrayBox& array, const Box& box, const Dtype& dtype, const Shape& shape,
             std::span<char> out, int threads) const;

 private:
  std::string column_;
  std::optional<double> pad_;
  std::optional<Normalizer> normalizer_;
};

}  // namespace shardsmith
