#include <map>
#include <utility>

#include "base/permutation.h"
#include "dataset/staged_column.h"
#include "dataset/views/mixture.h"
#include "dataset/views/views.h"
#include "load/feed.h"
#include "load/phase_order.h"

namespace shardsmith {
namespace {

struct DecodedRows : Decoded {
  std::vector<StagedColumn> columns;
};

class RowFeed : public Feed {
 public:
  RowFeed(const Dataset& dataset, const std::vector<std::string>& unread)
      : rows_(item_rows(dataset)) {
    if (!unread.empty()) rows_ = rows_.remove_columns(unread);
    if (!is_phased_mix(dataset)) return;
    parts_ = dataset.store()->mixture()->parts;
    sources_ = end_to_end(dataset.store()->mixture()->sizes());
  }

  int64_t size() const override { return rows_.size(); }
  std::string place_of(int64_t item) const override { return rows_.place_of(item); }
  std::vector<double> repeats() const override { return rows_.repeats(); }
  Batch read(std::span<const int64_t> items, const ReadContext& context) const override {
    return {.table = rows_.take(items, {context.threads, true})};
  }

  void add_rows(int64_t item, std::vector<SourceRow>& rows) const override {
    SourceRow& found = rows.emplace_back(SourceRow{.row = item});
    const Dataset* dataset = &rows_;
    if (!parts_.empty()) {
      const size_t source = sources_.find(item);
      found = {{static_cast<int64_t>(source)}, item - sources_.start(source)};
      dataset = &parts_[source];
    }
    while (const Mixture* const mixture = dataset->store()->mixture()) {
      const auto [source, row] = mixture->draw(found.row);
      found.source.push_back(static_cast<int64_t>(source));
      found.row = row;
      dataset = &mixture->parts[source];
    }
  }

  const RowIndex& sources() const override { return sources_; }

  // Some rows are followed through the views, into files or tables.
  uint64_t identify(size_t source) const override {
    constexpr int64_t kProbes = 256;
    const StorePtr store = parts_[source].store();
    std::vector<RowRange> probes;
    for (int64_t i = 0; i < kProbes; ++i)
      append_row(probes, pick_below(store->size(), scramble(i)));
    Hasher hasher;
    hasher.add_number(store->size());
    std::map<const RowStore*, std::string> known;
    store->trace(probes, {}, [&](const RowStore& own, auto /*columns*/, RowRange rows) {
      if (!known.contains(&own)) known[&own] = own.fingerprint();
      hasher.add_item(known[&own]);
      hasher.add_number(rows.begin);
    });
    return hash64(hasher.hex());
  }

  PageCost cost() const override { return page_cost(rows_); }
  int64_t item_bytes() const override { return sampled_row_bytes(rows_); }
  Units units(int64_t pool_bytes) const override { return row_units(rows_, pool_bytes); }

  std::unique_ptr<const Decoded> decode(std::span<const int64_t> items,
                                        const ReadContext& context) const override {
    std::vector<RowRange> ranges;
    for (const int64_t row : items) append_row(ranges, row);
    const StorePtr store = rows_.store();
    auto decoded = std::make_unique<DecodedRows>();
    for (const Chunks& column :
         store->read(ranges, all_columns(*store), {context.threads, false, true})) {
      decoded->columns.emplace_back().add(column);
    }
    return decoded;
  }

  Batch collate(std::span<const DecodedItem> items) const override {
    std::vector<Chunks> columns;
    std::vector<Run> runs;
    for (const FieldPtr& field : rows_.schema()->fields()) {
      runs.clear();
      for (const auto [decoded, index] : items) {
        static_cast<const DecodedRows*>(decoded)->columns[columns.size()].locate(index, 1, runs);
      }
      columns.push_back(gather_chunks(field->type(), runs));
    }
    return {.table = to_table(rows_.schema(), columns, std::ssize(items))};
  }

 private:
  Dataset rows_;
  /// Of a mix with phases.
  std::vector<Dataset> parts_;
  RowIndex sources_;
};

}  // namespace

Dataset item_rows(const Dataset& dataset) {
  if (!is_phased_mix(dataset)) return dataset;
  return concat(dataset.store()->mixture()->parts).select_columns(dataset.schema()->field_names());
}

std::unique_ptr<Feed> row_feed(const Dataset& dataset, const std::vector<std::string>& unread) {
  return std::make_unique<RowFeed>(dataset, unread);
}

}  // namespace shardsmith
