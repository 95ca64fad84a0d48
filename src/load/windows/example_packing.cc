// Windows of whole examples: as many as fit, or one in each.

#include <algorithm>
#include <numeric>
#include <optional>

#include "base/fail.h"
#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/units.h"
#include "formats/shard_file.h"
#include "load/windows/best_fit.h"
#include "load/windows/document_lengths.h"
#include "load/windows/packing.h"

namespace shardsmith {
namespace {

Bins one_in_each(std::span<const int32_t> lengths) {
  Bins bins;
  for (size_t item = 0; item < lengths.size(); ++item) {
    if (lengths[item] > 0) bins.items.push_back(item);
  }
  bins.starts.resize(bins.items.size() + 1);
  std::iota(bins.starts.begin(), bins.starts.end(), 0U);
  return bins;
}

class ExamplePacking : public Packing {
 public:
  ExamplePacking(const Dataset& dataset, TokenReader tokens, const LoaderOptions& options)
      : Packing(dataset, std::move(tokens)),
        context_(static_cast<int32_t>(options.context.value_or(INT32_MAX))),
        shares_windows_(options.packing == "whole") {
    measure();
    const std::vector<int32_t> kept = kept_lengths(options.overlong);
    tokens_ = std::accumulate(kept.begin(), kept.end(), int64_t{0});
    if (options.pool_bytes && options.shuffle && page_bytes() > kLargePageBytes) {
      pack_units(kept, row_units(reader().lists(), *options.pool_bytes));
    } else {
      windows_ = pack(kept);
    }
  }

  int64_t size() const override { return std::ssize(windows_.starts) - 1; }
  int64_t left_out() const override { return std::ssize(lengths_) - std::ssize(windows_.items); }
  int64_t overlong() const override { return overlong_; }
  uint64_t identify() const override { return hash64(bytes_of(std::span(lengths_))); }

  void append_parts(int64_t window, std::vector<ListPart>& parts) const override {
    for (uint32_t i = windows_.starts[window]; i < windows_.starts[window + 1]; ++i) {
      const uint32_t row = windows_.items[i];
      parts.push_back({row, lengths_[row], 0, std::min(lengths_[row], context_)});
    }
  }
  std::string place_of(int64_t window) const override {
    return dataset().place_of(windows_.items[windows_.starts[window]]);
  }
  Units units(int64_t pool_bytes) const override {
    return units_ ? *units_ : runs_of_windows(pool_bytes);
  }

 protected:
  int64_t usual_tokens() const override { return 1 + (tokens_ / std::max<int64_t>(size(), 1)); }

 private:
  void measure() {
    const int64_t rows = dataset().size();
    if (rows >= UINT32_MAX) {
      fail<UsageError>(
          "whole examples are packed from fewer than 2^32 rows, and this has {}. Give "
          "the loader a mix of its parts.",
          rows);
    }
    const DocumentLengths documents(dataset(), token_column_of(*dataset().schema()));
    lengths_.reserve(rows);
    while (std::ssize(lengths_) < rows) {
      heartbeat();
      const int64_t begin = std::ssize(lengths_);
      const std::vector<int32_t> some =
          documents.measure({begin, std::min(begin + DocumentLengths::kRowsAtOnce, rows)});
      lengths_.insert(lengths_.end(), some.begin(), some.end());
    }
  }

  // Zero for an example that is dropped.
  std::vector<int32_t> kept_lengths(const std::string& overlong) {
    const auto is_overlong = [this](int32_t length) { return length > context_; };
    overlong_ = std::ranges::count_if(lengths_, is_overlong);
    if (overlong_ > 0 && overlong == "error") {
      const auto longest = std::ranges::max_element(lengths_);
      fail<DataError>(
          "context={} is too short for {}. The longest, {}, has {} tokens. Raise context, or give "
          "overlong=\"cut\" or \"drop\".",
          context_, format_count(overlong_, "example"),
          dataset().place_of(longest - lengths_.begin()), *longest);
    }
    std::vector<int32_t> kept = lengths_;
    std::ranges::replace_if(kept, is_overlong, overlong == "cut" ? context_ : 0);
    return kept;
  }

  Bins pack(std::span<const int32_t> lengths) const {
    return shares_windows_ ? pack_by_best_fit(lengths, context_) : one_in_each(lengths);
  }

  // For a pool, a window's examples must lie in the same pages.
  void pack_units(std::span<const int32_t> kept, const Units& of_rows) {
    std::vector<int64_t> starts = {0};
    std::vector<int64_t> sizes;
    for (size_t unit = 0; unit < of_rows.bytes.size(); ++unit, heartbeat()) {
      const std::vector<int64_t> rows = of_rows.items_of(unit);
      std::vector<int32_t> lengths(rows.size());
      std::ranges::transform(rows, lengths.begin(), [&](int64_t row) { return kept[row]; });
      const Bins bins = pack(lengths);
      if (bins.items.empty()) continue;
      const uint32_t before = windows_.starts.back();
      for (const uint32_t item : bins.items) windows_.items.push_back(rows[item]);
      for (const uint32_t end : std::span(bins.starts).subspan(1)) {
        windows_.starts.push_back(before + end);
      }
      starts.push_back(std::ssize(windows_.starts) - 1);
      sizes.push_back(of_rows.bytes[unit]);
    }
    units_ = {RowIndex(std::move(starts)), std::move(sizes)};
  }

  int32_t context_;
  bool shares_windows_;
  /// Of each row, uncut.
  std::vector<int32_t> lengths_;
  int64_t tokens_ = 0;
  int64_t overlong_ = 0;
  Bins windows_;
  std::optional<Units> units_;
};

}  // namespace

std::unique_ptr<Packing> example_packing(const Dataset& dataset, TokenReader reader,
                                         const LoaderOptions& options) {
  return std::make_unique<ExamplePacking>(dataset, std::move(reader), options);
}

}  // namespace shardsmith
