#include "load/windows/window_arrays.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "load/tensors.h"
#include "load/windows/token_masks.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

// Tokens that attend only to each other: those of a piece, or the padding of a window.
struct Sequence {
  // Counted through the whole batch.
  int64_t start;
  int64_t length;
  bool is_padding;
};

std::vector<Sequence> sequences_of(std::span<const TokenPiece> pieces, int64_t width) {
  std::vector<Sequence> sequences;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const TokenPiece& piece = pieces[i];
    const int64_t row = piece.window * width;
    const int64_t end = std::min(piece.at + piece.length, width);
    if (end > piece.at) sequences.push_back({row + piece.at, end - piece.at, false});
    const bool is_last = i + 1 == pieces.size() || pieces[i + 1].window != piece.window;
    if (is_last && end < width) sequences.push_back({row + end, width - end, true});
  }
  return sequences;
}

BatchTensor tensor_of_batch(const WindowField& field, std::span<const Sequence> sequences) {
  const std::string& name = field.values.name;
  if (field.kind == WindowField::Kind::kUseCache) {
    BatchTensor tensor = make_tensor(name, "|b1", {});
    *tensor.bytes->mutable_data() = 0;
    return tensor;
  }
  if (field.kind == WindowField::Kind::kLongestSequence) {
    BatchTensor tensor = make_tensor(name, "<i8", {});
    *tensor.bytes->mutable_data_as<int64_t>() =
        sequences.empty() ? 0 : std::ranges::max(sequences, {}, &Sequence::length).length;
    return tensor;
  }
  BatchTensor tensor = make_tensor(name, "<i4", {std::ssize(sequences) + 1});
  auto* out = tensor.bytes->mutable_data_as<int32_t>();
  *out = 0;
  for (const auto [start, length, is_padding] : sequences) {
    if (start + length > INT32_MAX) throw UsageError("cu_seq_lens counts fewer than 2^31 tokens");
    *++out = static_cast<int32_t>(start + length);
  }
  return tensor;
}

// It holds what follows from the sequences' places alone.
BatchTensor tensor_of_positions(const WindowField& field, std::span<const Sequence> sequences,
                                const Shape& shape) {
  using enum WindowField::Kind;
  const TokenValues& values = field.values;
  BatchTensor tensor =
      make_tensor(values.name, field.kind == kSequenceNumbers ? "<i4" : values.dtype(), shape);
  arrow::Buffer& bytes = *tensor.bytes;
  for (int32_t number = 0; const auto [start, length, is_padding] : sequences) {
    if (field.kind == kSequenceNumbers) {
      std::fill_n(bytes.mutable_data_as<int32_t>() + start, length, number++);
    } else if (field.kind == kPositionIds) {
      int64_t* const out = bytes.mutable_data_as<int64_t>() + start;
      std::iota(out, out + length, int64_t{0});
    } else if (is_padding || field.kind == kAttentionMask) {
      values.fill(bytes.mutable_data_as<char>() + (start * values.width()), length,
                  is_padding ? field.pad : 1);
    }
  }
  return tensor;
}

void warn_once(Batch& batch, const char* warning) {
  if (std::ranges::count(batch.warnings, warning) == 0) batch.warnings.emplace_back(warning);
}

}  // namespace

WindowArrays::WindowArrays(const WindowFields& fields, const LoaderOptions& options)
    : fields_(fields.tensors),
      width_(options.packing == "none" ? 0 : options.context.value_or(0)),
      is_stream_(options.packing == "stream"),
      is_shifted_(options.style == "shifted"),
      drops_weights_(!is_shifted_ && fields.has(WindowField::Kind::kLabels) &&
                     !fields.has(WindowField::Kind::kLossMask)) {}

int64_t WindowArrays::width_of(std::span<const TokenPiece> pieces) const {
  if (width_ > 0) return width_;
  return pieces.empty() ? 1 : std::ranges::max(pieces, {}, &TokenPiece::length).length;
}

Batch WindowArrays::allocate(std::span<const TokenPiece> pieces) const {
  const Shape shape = {pieces.empty() ? 0 : pieces.back().window + 1, width_of(pieces)};
  const std::vector<Sequence> sequences = sequences_of(pieces, shape[1]);
  Batch batch;
  for (const WindowField& field : fields_) {
    batch.tensors.push_back(field.kind > WindowField::Kind::kCarried
                                ? tensor_of_batch(field, sequences)
                                : tensor_of_positions(field, sequences, shape));
  }
  return batch;
}

void WindowArrays::fill(Batch& batch, const TokenPiece& piece) const {
  using enum WindowField::Kind;
  if (piece.weights != nullptr) check_weights(piece, batch);
  const char* carried = piece.carried.data();
  for (size_t i = 0; i < fields_.size(); ++i) {
    const WindowField& field = fields_[i];
    if (field.kind > kCarried) continue;
    const int64_t width = batch.tensors[i].shape[1];
    const int64_t at = (piece.window * width) + piece.at;
    // The last token of a stream's window is no input.
    const int64_t inputs = std::min(piece.length, width - piece.at);
    arrow::Buffer& bytes = *batch.tensors[i].bytes;
    if (field.kind == kInputIds) {
      piece.values.widen(0, inputs, bytes.mutable_data_as<int64_t>() + at);
    } else if (field.kind == kLabels) {
      fill_labels(piece, inputs, bytes.mutable_data_as<int64_t>() + at);
    } else if (field.kind == kLossMask) {
      fill_weights(piece, inputs, bytes.mutable_data_as<float>() + at);
    } else if (field.kind == kDocumentBoundaries) {
      int64_t* const out = bytes.mutable_data_as<int64_t>() + at;
      std::fill_n(out, inputs, 0);
      if (inputs == piece.length && (piece.ends_document || !is_stream_)) out[inputs - 1] = 1;
    } else if (field.kind == kCarried) {
      const int64_t each = field.values.width();
      std::copy_n(carried, inputs * each, bytes.mutable_data_as<char>() + (at * each));
      carried += piece.length * each;
    }
  }
}

void WindowArrays::fill_labels(const TokenPiece& piece, int64_t inputs, int64_t* out) const {
  if (inputs == 0 && !is_shifted_) return;
  // Only in a shifted stream is a document's first token the label of the one before.
  const int64_t first = is_stream_ && is_shifted_ && piece.at > 0 ? 0 : 1;
  const int64_t end = is_shifted_ ? piece.length : inputs;
  const int64_t shift = is_shifted_ ? 1 : 0;
  piece.values.widen(first, end - first, out + (first - shift));
  for (int64_t k = first; piece.weights != nullptr && k < end; ++k) {
    if (piece.weights[k] == 0) out[k - shift] = kIgnoredLabel;
  }
  if (!is_shifted_) out[0] = kIgnoredLabel;
  if (is_shifted_ && !is_stream_) out[inputs - 1] = kIgnoredLabel;
}

void WindowArrays::fill_weights(const TokenPiece& piece, int64_t inputs, float* out) const {
  if (inputs == 0) return;
  std::fill_n(out, inputs, 1.0F);
  if (is_shifted_) {
    if (piece.weights != nullptr) std::copy_n(piece.weights + 1, piece.length - 1, out);
    if (inputs == piece.length) out[inputs - 1] = 0;
  } else {
    if (piece.weights != nullptr) std::copy_n(piece.weights, inputs, out);
    out[0] = 0;
  }
}

void WindowArrays::check_weights(const TokenPiece& piece, Batch& batch) const {
  const std::span weights(piece.weights + 1, piece.length - 1);
  if (drops_weights_ &&
      std::ranges::count_if(weights, [](float weight) { return weight != 0 && weight != 1; }) > 0) {
    warn_once(batch,
              "a mask has weights other than 0 and 1, and labels cannot hold them, so those tokens "
              "count in full. Name loss_mask in fields, and weigh the loss with it.");
  }
  if (!is_stream_ && !piece.ends_document &&
      std::ranges::all_of(weights, [](float weight) { return weight == 0; })) {
    warn_once(batch,
              "an example that was cut to the context has no token left to train on. Raise "
              "context, or give overlong=\"drop\".");
  }
}

}  // namespace shardsmith
