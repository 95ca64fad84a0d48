// Windows of context + 1 tokens, each of which starts on the last token of the one before.

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/shape.h"
#include "columns/byte_sink.h"
#include "dataset/views/mixture.h"
#include "formats/shard_file.h"
#include "load/feed.h"
#include "load/windows/window_arrays.h"

namespace shardsmith {
namespace {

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
    return plan_ ? plan_->size()
                 : std::max<int64_t>(stream_->documents().tokens() - 1, 0) / context_;
  }

  std::vector<double> repeats() const { return plan_ ? plan_->repeats() : std::vector<double>(); }

  /// Its stream and its first token.
  std::pair<const TokenStream*, int64_t> find(int64_t window) const {
    if (!plan_) return {stream_.get(), window * context_};
    const auto [source, item] = (*plan_)(window);
    return sources_[source].find(item);
  }

  // The most for any source. Parquet gives a token at least four bytes.
  int64_t item_bytes() const {
    int64_t bytes = 1;
    for (const Windows& source : sources_) bytes = std::max(bytes, source.item_bytes());
    if (plan_) return bytes;
    const arrow::Schema& lists = *stream_->lists().schema();
    const int width = std::max(lists.field(0)->type()->field(0)->type()->byte_width(), 4);
    return (context_ + 1) * (width + (lists.num_fields() > 1 ? 4 : 0));
  }

  int64_t page_bytes() const {
    int64_t bytes = plan_ ? 0 : page_cost(stream_->lists()).page_bytes;
    for (const Windows& source : sources_) bytes = std::max(bytes, source.page_bytes());
    return bytes;
  }

  // A window goes with the document in which it starts.
  Units units(int64_t pool_bytes) const {
    if (plan_) {
      std::vector<Units> theirs(sources_.size());
      for (size_t i = 0; i < theirs.size(); ++i) theirs[i] = sources_[i].units(pool_bytes);
      return mixed_units(*plan_, std::move(theirs));
    }
    const bool has_large_pages = page_bytes() > kLargePageBytes;
    const Units rows = has_large_pages ? row_units(stream_->lists(), pool_bytes) : Units();
    if (!has_large_pages || rows.listed) {
      Units even = even_units(size(), item_bytes(), unit_bytes(pool_bytes, size() * item_bytes()));
      even.are_scattered = has_large_pages;
      return even;
    }
    std::vector<int64_t> starts = {0};
    std::vector<int64_t> sizes;
    for (size_t unit = 1; unit <= rows.index.parts(); ++unit) {
      const int64_t token = unit < rows.index.parts()
                                ? stream_->documents().first_token_of(rows.index.start(unit))
                                : stream_->documents().tokens();
      const int64_t end = std::min(divide_up(token, context_), size());
      if (end == starts.back()) continue;
      sizes.push_back((end - starts.back()) * item_bytes());
      starts.push_back(end);
    }
    return {RowIndex(std::move(starts)), std::move(sizes)};
  }

 private:
  int64_t context_;
  std::unique_ptr<TokenStream> stream_;
  std::unique_ptr<MixPlan> plan_;
  std::vector<Windows> sources_;
};

// The pieces of windows, with copies of their tokens and weights.
struct DecodedWindows : Decoded {
  struct Kept {
    TokenStream::Piece piece;
    int64_t values;
    int64_t weights;
  };

  void add(TokenStream::Piece piece, size_t window) {
    piece.range = window;
    pieces.push_back({piece, values.size(), piece.weights != nullptr ? std::ssize(weights) : -1});
    values.append({piece.values.bytes, static_cast<size_t>(piece.length * piece.values.width)});
    if (piece.weights != nullptr) {
      weights.insert(weights.end(), piece.weights, piece.weights + piece.length);
    }
  }

  void finish() {
    std::ranges::sort(pieces, {}, window_of);
    for (Kept& kept : pieces) {
      kept.piece.values.bytes = values.view().data() + kept.values;
      kept.piece.weights = kept.weights < 0 ? nullptr : weights.data() + kept.weights;
    }
  }

  static size_t window_of(const Kept& kept) { return kept.piece.range; }

  std::vector<Kept> pieces;
  ByteSink values;
  std::vector<float> weights;
};

class WindowFeed : public Feed {
 public:
  WindowFeed(const Dataset& dataset, int64_t context, const std::vector<std::string>& fields)
      : context_(context),
        named_(fields),
        windows_(dataset, context, dataset.schema()->field_names()),
        arrays_(context, fields) {}

  int64_t size() const override { return windows_.size(); }
  std::vector<double> repeats() const override { return windows_.repeats(); }

  std::string place_of(int64_t item) const override {
    const auto [stream, token] = windows_.find(item);
    return fmt::format("window {}, which starts in {}", item, stream->documents().place_of(token));
  }

  void add_options(Hasher& hasher) const override {
    for (const std::string& field : named_) hasher.add_item(field);
  }

  Batch read(std::span<const int64_t> items, const ReadContext& context) const override {
    Batch batch = arrays_.allocate(std::ssize(items));
    read_pieces(items, context, [&](const TokenStream::Piece& piece, int64_t slot) {
      arrays_.fill(batch, slot, piece);
    });
    return batch;
  }

  PageCost cost() const override { return {windows_.page_bytes(), item_bytes()}; }
  int64_t item_bytes() const override { return windows_.item_bytes(); }
  Units units(int64_t pool_bytes) const override { return windows_.units(pool_bytes); }

  std::unique_ptr<const Decoded> decode(std::span<const int64_t> items,
                                        const ReadContext& context) const override {
    auto decoded = std::make_unique<DecodedWindows>();
    read_pieces(items, context, [&](const TokenStream::Piece& piece, int64_t slot) {
      decoded->values.reserve(std::ssize(items) * (context_ + 1) * piece.values.width);
      decoded->add(piece, slot);
    });
    decoded->finish();
    return decoded;
  }

  Batch collate(std::span<const DecodedItem> items) const override {
    Batch batch = arrays_.allocate(std::ssize(items));
    for (int64_t slot = 0; const auto [decoded, index] : items) {
      const auto& all = static_cast<const DecodedWindows*>(decoded)->pieces;
      for (const auto& kept : std::ranges::equal_range(all, static_cast<size_t>(index), {},
                                                       DecodedWindows::window_of)) {
        arrays_.fill(batch, slot, kept.piece);
      }
      ++slot;
    }
    return batch;
  }

 private:
  // Calls take(piece, the position of its window).
  template <typename Take>
  void read_pieces(std::span<const int64_t> items, const ReadContext& context,
                   const Take& take) const {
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
                     take(piece, slots[piece.range]);
                   });
    }
  }

  int64_t context_;
  std::vector<std::string> named_;
  Windows windows_;
  WindowArrays arrays_;
};

}  // namespace

std::unique_ptr<Feed> window_feed(const Dataset& dataset, int64_t context,
                                  const std::vector<std::string>& fields) {
  if (context < 1 || context > INT32_MAX) throw UsageError("context must be from 1 to 2^31 - 1");
  return std::make_unique<WindowFeed>(dataset, context, fields);
}

}  // namespace shardsmith
