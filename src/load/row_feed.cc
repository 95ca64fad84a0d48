#include <utility>

#include "dataset/staged_column.h"
#include "dataset/views/views.h"
#include "load/feed.h"

namespace shardsmith {
namespace {

struct DecodedRows : Decoded {
  std::vector<StagedColumn> columns;
};

class RowFeed : public Feed {
 public:
  explicit RowFeed(Dataset rows) : rows_(std::move(rows)) {}

  int64_t size() const override { return rows_.size(); }
  std::string place_of(int64_t item) const override { return rows_.place_of(item); }
  std::vector<double> repeats() const override { return rows_.repeats(); }
  Batch read(std::span<const int64_t> items, const ReadContext& context) const override {
    return {.table = rows_.take(items, {context.threads, true})};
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
};

}  // namespace

std::unique_ptr<Feed> row_feed(const Dataset& dataset) {
  return std::make_unique<RowFeed>(dataset);
}

}  // namespace shardsmith
