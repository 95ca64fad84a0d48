// Windows of context + 1 tokens, each of which starts on the last token of the one before.

#include <arrow/array/data.h>
#include <arrow/buffer.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "columns/cells.h"
#include "dataset/views/mixture.h"
#include "load/feed.h"
#include "load/tensors.h"
#include "load/token_masks.h"
#include "load/token_stream.h"

namespace shardsmith {
namespace {

enum WindowArray : uint8_t { kInputIds, kLabels, kPositionIds, kDocumentBoundaries, kLossMask };
constexpr std::array kWindowArrays = {"input_ids", "labels", "position_ids", "document_boundaries",
                                      "loss_mask"};

// The windows of one dataset, or of the sources of a mix.
class Windows {
 public:
  // A mix's sources still have the columns that were left out of the mix, so `columns` names those
  // that count.
  Windows(const Dataset& dataset, int64_t context, std::vector<std::string> columns)
      : context_(context) {
    std::erase_if(columns, [&](auto& name) { return dataset.schema()->GetFieldIndex(name) < 0; });
    const StorePtr store = dataset.store();
    if (const Mixture* const mixture = store->mixture()) {
      std::vector<int64_t> sizes;
      sizes.reserve(mixture->parts.size());
      for (const Dataset& part : mixture->parts)
        sizes.push_back(sources_.emplace_back(part, context, columns).size());
      MixOptions options = mixture->options;
      if (options.length) *options.length /= context;
      plan_ = std::make_unique<MixPlan>(std::move(sizes), options);
    } else if (store->has_mixture()) {
      throw UsageError(
          "with context, a mix's weights count tokens, so the mix must come last: select, filter "
          "and join its sources instead, and leave the shuffling to the loader");
    } else {
      stream_ = std::make_unique<TokenStream>(dataset, columns);
    }
  }

  int64_t size() const {
    return plan_ ? plan_->size() : std::max<int64_t>(stream_->size() - 1, 0) / context_;
  }

  std::vector<double> repeats() const { return plan_ ? plan_->repeats() : std::vector<double>(); }

  /// Its stream and its first token.
  std::pair<const TokenStream*, int64_t> find(int64_t window) const {
    if (!plan_) return {stream_.get(), window * context_};
    const auto [source, item] = (*plan_)(window);
    return sources_[source].find(item);
  }

 private:
  int64_t context_;
  std::unique_ptr<TokenStream> stream_;
  std::unique_ptr<MixPlan> plan_;
  std::vector<Windows> sources_;
};

void widen_tokens(const arrow::ArrayData& values, int64_t start, int64_t count, int64_t* out) {
  switch (values.type->id()) {
    case arrow::Type::UINT16:
      std::copy_n(values.GetValues<uint16_t>(1) + start, count, out);
      break;
    case arrow::Type::UINT32:
      std::copy_n(values.GetValues<uint32_t>(1) + start, count, out);
      break;
    case arrow::Type::INT32:
      std::copy_n(values.GetValues<int32_t>(1) + start, count, out);
      break;
    default:
      for (int64_t i = 0; i < count; ++i) out[i] = integer_at(values, start + i);
  }
}

class WindowFeed : public Feed {
 public:
  WindowFeed(const Dataset& dataset, int64_t context, const std::vector<std::string>& fields)
      : context_(context),
        named_(fields),
        windows_(dataset, context, dataset.schema()->field_names()) {
    const std::vector<std::string> all(kWindowArrays.begin(), kWindowArrays.end());
    for (const std::string& name : fields.empty() ? all : fields) {
      const size_t kind = std::ranges::find(all, name) - all.begin();
      if (kind == all.size())
        fail<UsageError>("a window has no '{}', but {}.{}", printable(name), quoted_list(all),
                         did_you_mean(name, all));
      kinds_.push_back(static_cast<WindowArray>(kind));
    }
  }

  int64_t size() const override { return windows_.size(); }
  std::vector<double> repeats() const override { return windows_.repeats(); }

  std::string place_of(int64_t item) const override {
    const auto [stream, token] = windows_.find(item);
    return fmt::format("window {}, which starts in {}", item, stream->place_of(token));
  }

  void add_options(Hasher& hasher) const override {
    for (const std::string& field : named_) hasher.add_item(field);
  }

  Batch read(std::span<const int64_t> items, const ReadContext& context) const override {
    Batch batch;
    const Shape shape = {std::ssize(items), context_};
    for (const WindowArray kind : kinds_) {
      batch.tensors.push_back(
          make_tensor(kWindowArrays[kind], kind == kLossMask ? "<f4" : "<i8", shape));
    }

    struct Share {
      std::vector<RowRange> ranges;
      std::vector<int64_t> slots;
    };
    std::map<const TokenStream*, Share> shares;
    for (int64_t slot = 0; slot < std::ssize(items); ++slot) {
      const auto [stream, token] = windows_.find(items[slot]);
      shares[stream].ranges.push_back({token, token + context_ + 1});
      shares[stream].slots.push_back(slot);
    }
    for (const auto& [stream, share] : shares) {
      stream->read(share.ranges, context,
                   [&, &slots = share.slots](const TokenStream::Piece& piece) {
                     fill(batch.tensors, slots[piece.range], piece);
                   });
    }
    return batch;
  }

 private:
  void fill(std::vector<BatchTensor>& tensors, int64_t slot,
            const TokenStream::Piece& piece) const {
    const int64_t at = (slot * context_) + piece.at;
    // The window's first token is no label, and its last no input.
    const int64_t skipped = piece.at == 0 ? 1 : 0;
    const int64_t inputs = std::min(piece.length, context_ - piece.at);
    const bool ends = piece.ends_document && inputs == piece.length;
    for (size_t i = 0; i < kinds_.size(); ++i) {
      arrow::Buffer& bytes = *tensors[i].bytes;
      if (kinds_[i] == kLossMask) {
        float* const mask = bytes.mutable_data_as<float>() + at;
        std::fill_n(mask, inputs, 1.0F);
        if (piece.weights != nullptr) std::copy_n(piece.weights + 1, piece.length - 1, mask);
        if (ends) mask[inputs - 1] = 0;
        continue;
      }
      int64_t* const out = bytes.mutable_data_as<int64_t>() + at;
      if (kinds_[i] == kInputIds) {
        widen_tokens(*piece.values, piece.start, inputs, out);
      } else if (kinds_[i] == kLabels) {
        widen_tokens(*piece.values, piece.start + skipped, piece.length - skipped,
                     out + (skipped - 1));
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

  int64_t context_;
  std::vector<std::string> named_;
  Windows windows_;
  std::vector<WindowArray> kinds_;
};

}  // namespace

std::unique_ptr<Feed> window_feed(const Dataset& dataset, int64_t context,
                                  const std::vector<std::string>& fields) {
  if (context < 1 || context > INT32_MAX) throw UsageError("context must be from 1 to 2^31 - 1");
  return std::make_unique<WindowFeed>(dataset, context, fields);
}

}  // namespace shardsmith
