#include "load/windows/window_arrays.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "load/tensors.h"
#include "load/windows/token_masks.h"

namespace shardsmith {
namespace {

constexpr std::array kWindowArrays = {"input_ids", "labels", "position_ids", "document_boundaries",
                                      "loss_mask"};

}  // namespace

WindowArrays::WindowArrays(int64_t context, const std::vector<std::string>& fields)
    : context_(context) {
  const std::vector<std::string> all(kWindowArrays.begin(), kWindowArrays.end());
  for (const std::string& name : fields.empty() ? all : fields) {
    const size_t kind = std::ranges::find(all, name) - all.begin();
    if (kind == all.size())
      fail<UsageError>("a window has no '{}', but {}.{}", printable(name), quoted_list(all),
                       did_you_mean(name, all));
    kinds_.push_back(static_cast<Kind>(kind));
  }
}

Batch WindowArrays::allocate(int64_t windows) const {
  Batch batch;
  for (const Kind kind : kinds_) {
    batch.tensors.push_back(
        make_tensor(kWindowArrays[kind], kind == kLossMask ? "<f4" : "<i8", {windows, context_}));
  }
  return batch;
}

void WindowArrays::fill(Batch& batch, int64_t window, const TokenStream::Piece& piece) const {
  const int64_t at = (window * context_) + piece.at;
  // The window's first token is no label, and its last no input.
  const int64_t skipped = piece.at == 0 ? 1 : 0;
  const int64_t inputs = std::min(piece.length, context_ - piece.at);
  const bool ends = piece.ends_document && inputs == piece.length;
  for (size_t i = 0; i < kinds_.size(); ++i) {
    arrow::Buffer& bytes = *batch.tensors[i].bytes;
    if (kinds_[i] == kLossMask) {
      float* const mask = bytes.mutable_data_as<float>() + at;
      std::fill_n(mask, inputs, 1.0F);
      if (piece.weights != nullptr) std::copy_n(piece.weights + 1, piece.length - 1, mask);
      if (ends) mask[inputs - 1] = 0;
      continue;
    }
    int64_t* const out = bytes.mutable_data_as<int64_t>() + at;
    if (kinds_[i] == kInputIds) {
      piece.values.widen(0, inputs, out);
    } else if (kinds_[i] == kLabels) {
      piece.values.widen(skipped, piece.length - skipped, out + (skipped - 1));
      for (int64_t k = skipped; piece.weights != nullptr && k < piece.length; ++k) {
        if (piece.weights[k] == 0) out[k - 1] = kIgnoredLabel;
      }
    } else if (kinds_[i] == kPositionIds) {
      std::iota(out, out + inputs, int64_t{0});
    } else {
      std::fill_n(out, inputs, 0);
      if (ends) out[inputs - 1] = 1;
    }
  }
}

}  // namespace shardsmith
