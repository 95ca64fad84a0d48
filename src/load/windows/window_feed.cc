// Batches of tokens.

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/text.h"
#include "columns/byte_sink.h"
#include "columns/tokens.h"
#include "load/feed.h"
#include "load/windows/window_arrays.h"
#include "load/windows/windows.h"

namespace shardsmith {
namespace {

// The pieces of windows, with copies of their tokens, weights and carried columns.
struct DecodedWindows : Decoded {
  struct Kept {
    TokenPiece piece;
    int64_t values;
    int64_t weights;
  };

  void add(const TokenPiece& piece) {
    pieces.push_back({piece, values.size(), piece.weights != nullptr ? std::ssize(weights) : -1});
    values.append({piece.values.bytes, static_cast<size_t>(piece.length * piece.values.width)});
    values.append(piece.carried);
    if (piece.weights != nullptr) {
      weights.insert(weights.end(), piece.weights, piece.weights + piece.length);
    }
  }

  void finish() {
    std::ranges::sort(pieces, {},
                      [](const Kept& kept) { return std::pair(kept.piece.window, kept.piece.at); });
    for (auto& [piece, first_byte, first_weight] : pieces) {
      piece.values.bytes = values.view().data() + first_byte;
      piece.carried = {piece.values.bytes + (piece.length * piece.values.width),
                       piece.carried.size()};
      piece.weights = first_weight < 0 ? nullptr : weights.data() + first_weight;
    }
  }

  auto pieces_of(int64_t window) const {
    return std::ranges::equal_range(pieces, window, {},
                                    [](const Kept& kept) { return kept.piece.window; });
  }

  std::vector<Kept> pieces;
  ByteSink values;
  std::vector<float> weights;
  std::unique_ptr<const Decoded> columns;
};

// Where the tokens of some windows lie, and where they go.
struct WindowLayout {
  struct Share {
    std::vector<ListPart> parts;
    std::vector<TokenPiece> pieces;
  };

  WindowLayout(const Windows& windows, std::span<const int64_t> items) {
    for (int64_t slot = 0; slot < std::ssize(items); ++slot) {
      const auto [packing, window] = windows.find(items[slot]);
      auto& [parts, own] = shares[packing];
      packing->append_parts(window, parts);
      for (int64_t at = 0; own.size() < parts.size(); at += own.back().length) {
        const ListPart& part = parts[own.size()];
        own.push_back({slot, at, part.length, part.start + part.length == part.list_length});
        pieces.push_back(own.back());
      }
    }
  }

  void read(const ReadContext& context, const TokenReader::Take& take) {
    for (auto& [packing, share] : shares) {
      packing->reader().read(share.parts, share.pieces, context, take);
    }
  }

  std::map<const Packing*, Share> shares;
  /// Of all shares, in order.
  std::vector<TokenPiece> pieces;
};

class WindowFeed : public Feed {
 public:
  WindowFeed(const Dataset& dataset, const LoaderOptions& options, const WindowFields& fields)
      : options_(options),
        windows_(dataset, options, dataset.schema()->field_names(), fields.carried()),
        packings_(windows_.packings()),
        arrays_(fields, options) {
    if (fields.columns.empty()) return;
    std::vector<Dataset> sources;
    for (int64_t rows = 0; const Packing* const packing : packings_) {
      first_rows_[packing] = std::exchange(rows, rows + packing->dataset().size());
      sources.push_back(packing->dataset());
    }
    columns_ = row_feed(concat(sources).select_columns(fields.columns));
  }

  int64_t size() const override { return windows_.size(); }
  std::vector<double> repeats() const override { return windows_.repeats(); }

  std::string place_of(int64_t item) const override {
    const auto [packing, window] = windows_.find(item);
    if (options_.packing == "none") return packing->place_of(window);
    return fmt::format("window {}, which starts in {}", item, packing->place_of(window));
  }

  void add_options(Hasher& hasher) const override {
    if (options_.packing == "stream") {
      for (const std::string& field : options_.fields) hasher.add_item(field);
    } else {
      hasher.add_item(fmt::format("{} {} {}", options_.packing, options_.overlong == "drop",
                                  options_.group_by_length));
    }
  }

  void add_rows(int64_t item, std::vector<SourceRow>& rows) const override {
    std::vector<int64_t> source;
    for (const ListPart& part : parts_of(item, &source)) rows.push_back({source, part.row});
  }

  Batch read(std::span<const int64_t> items, const ReadContext& context) const override {
    WindowLayout layout(windows_, items);
    Batch batch = arrays_.allocate(layout.pieces);
    layout.read(context, [&](const TokenPiece& piece) { arrays_.fill(batch, piece); });
    if (columns_) batch.table = columns_->read(rows_of(items), context).table;
    return batch;
  }

  int64_t length_of(int64_t item) const override { return parts_of(item)[0].length; }
  int64_t left_out() const override { return sum_of(&Packing::left_out); }
  int64_t overlong() const override { return sum_of(&Packing::overlong); }

  const RowIndex& sources() const override { return windows_.sources(); }
  uint64_t identify(size_t source) const override { return windows_.identify(source); }

  PageCost cost() const override { return {most_of(&Packing::page_bytes), item_bytes()}; }
  int64_t item_bytes() const override { return most_of(&Packing::item_bytes); }
  Units units(int64_t pool_bytes) const override { return windows_.units(pool_bytes); }

  std::unique_ptr<const Decoded> decode(std::span<const int64_t> items,
                                        const ReadContext& context) const override {
    auto decoded = std::make_unique<DecodedWindows>();
    WindowLayout layout(windows_, items);
    int64_t tokens = 0;
    for (const TokenPiece& piece : layout.pieces) tokens += piece.length;
    layout.read(context, [&](const TokenPiece& piece) {
      decoded->values.reserve(tokens *
                              (piece.values.width + (std::ssize(piece.carried) / piece.length)));
      decoded->add(piece);
    });
    decoded->finish();
    if (columns_) decoded->columns = columns_->decode(rows_of(items), context);
    return decoded;
  }

  Batch collate(std::span<const DecodedItem> items) const override {
    std::vector<TokenPiece> pieces;
    std::vector<DecodedItem> rows;
    for (const auto [decoded, index] : items) {
      const auto& windows = *static_cast<const DecodedWindows*>(decoded);
      for (const auto& kept : windows.pieces_of(index)) {
        pieces.emplace_back(kept.piece).window = std::ssize(rows);
      }
      rows.push_back({windows.columns.get(), index});
    }
    Batch batch = arrays_.allocate(pieces);
    for (const TokenPiece& piece : pieces) arrays_.fill(batch, piece);
    if (columns_) batch.table = columns_->collate(rows).table;
    return batch;
  }

 private:
  std::vector<ListPart> parts_of(int64_t item, std::vector<int64_t>* source = nullptr) const {
    const auto [packing, window] = windows_.find(item, source);
    std::vector<ListPart> parts;
    packing->append_parts(window, parts);
    return parts;
  }

  // Among the rows of all sources.
  std::vector<int64_t> rows_of(std::span<const int64_t> examples) const {
    std::vector<int64_t> rows;
    for (const int64_t item : examples) {
      rows.push_back(first_rows_.at(windows_.find(item).first) + parts_of(item)[0].row);
    }
    return rows;
  }

  int64_t sum_of(int64_t (Packing::*count)() const) const {
    int64_t sum = 0;
    for (const Packing* const packing : packings_) sum += (packing->*count)();
    return sum;
  }
  int64_t most_of(int64_t (Packing::*bytes)() const) const {
    int64_t most = 0;
    for (const Packing* const packing : packings_) most = std::max(most, (packing->*bytes)());
    return most;
  }

  LoaderOptions options_;
  Windows windows_;
  std::vector<const Packing*> packings_;
  WindowArrays arrays_;
  /// Reads the columns that come as they are, if there are any.
  std::unique_ptr<Feed> columns_;
  std::map<const Packing*, int64_t> first_rows_;
};

// A pack of pairs has several columns of tokens, none of which is the main one.
void warn_of_other_tokens(const arrow::Schema& schema, const WindowFields& fields,
                          std::vector<std::string>& warnings) {
  const std::string taken = token_column_of(schema);
  if (taken == "tokens") return;
  for (const FieldPtr& field : schema.fields()) {
    if (field->name() == taken || !tokenizer_of(*field) ||
        std::ranges::count(fields.columns, field->name()) > 0) {
      continue;
    }
    warnings.push_back(fmt::format(
        "the batches hold the tokens of '{}', and not those of '{}'. Choose with select_columns.",
        printable(taken), printable(field->name())));
    return;
  }
}

}  // namespace

std::unique_ptr<Feed> window_feed(const Dataset& dataset, const LoaderOptions& options,
                                  std::vector<std::string>& warnings) {
  if (!makes_windows(options)) return nullptr;
  const WindowFields fields(dataset, options);
  warn_of_other_tokens(*dataset.schema(), fields, warnings);
  return std::make_unique<WindowFeed>(dataset, options, fields);
}

}  // namespace shardsmith
