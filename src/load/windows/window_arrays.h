#pragma once

#include <span>
#include <vector>

#include "load/windows/token_reader.h"
#include "load/windows/window_fields.h"

namespace shardsmith {

/// The tensors of a batch of windows, written a piece of a document at a time. Thread-safe.
class WindowArrays {
 public:
  WindowArrays(const WindowFields& fields, const LoaderOptions& options);

  /// With the padding and the tensors of the whole batch. The pieces are in order, and need not
  /// have been read.
  Batch allocate(std::span<const TokenPiece> pieces) const;
  void fill(Batch& batch, const TokenPiece& piece) const;

 private:
  int64_t width_of(std::span<const TokenPiece> pieces) const;
  void fill_labels(const TokenPiece& piece, int64_t inputs, int64_t* out) const;
  void fill_weights(const TokenPiece& piece, int64_t inputs, float* out) const;
  void check_weights(const TokenPiece& piece, Batch& batch) const;

  std::vector<WindowField> fields_;
  /// Zero for that of the longest example.
  int64_t width_;
  /// Whether a window has one token more than its inputs, and no padding.
  bool is_stream_;
  bool is_shifted_;
  bool drops_weights_;
};

}  // namespace shardsmith
