#include "load/windows/document_lengths.h"

#include <arrow/table.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <map>

#include "columns/tokens.h"

namespace shardsmith {

std::vector<ListSource> list_sources(const RowStore& lists, std::span<const RowRange> ranges) {
  std::vector<ListSource> sources;
  std::map<std::pair<const RowStore*, int>, size_t> numbers;
  int64_t position = 0;
  const int first = 0;
  lists.trace(ranges, {&first, 1}, [&](const RowStore& store, auto columns, RowRange rows) {
    const bool is_there = columns.size() == 1;
    const std::pair key(is_there ? &store : nullptr, is_there ? columns[0] : 0);
    const auto [found, is_new] = numbers.try_emplace(key, sources.size());
    if (is_new) {
      const bool fits = is_there && is_integer_list(*store.schema()->field(key.second)->type());
      sources.push_back({fits ? &store : nullptr, key.second});
    }
    sources[found->second].ranges.push_back(rows);
    sources[found->second].positions.push_back(position);
    position += rows.end - rows.begin;
  });
  return sources;
}

DocumentLengths::DocumentLengths(const Dataset& dataset, const std::string& column)
    : lists_(dataset.select_columns({column}).store()) {
  const RowRange first{0, std::min<int64_t>(dataset.size(), 1)};
  const std::vector<ListSource> sources = list_sources(*lists_, {&first, 1});
  if (!sources.empty()) first_ = sources[0];
  const FieldPtr counts = dataset.schema()->GetFieldByName(kLengthColumn);
  // Tokens that a view has joined or computed may have other lengths than those stored.
  if (find_token_column(*lists_->schema()) >= 0 && counts &&
      arrow::is_integer(counts->type()->id()) && first_.store != nullptr &&
      !first_.store->has_list_offsets()) {
    counts_ = dataset.select_columns({kLengthColumn});
  }
}

std::vector<ShardSummary> DocumentLengths::counted_shards() const {
  std::vector<ShardSummary> shards = lists_->shards();
  if (first_.store == nullptr || !is_counted_column(*first_.store->schema(), first_.column) ||
      std::ranges::any_of(shards, [](auto& shard) { return shard.tokens < 0; })) {
    shards.clear();
  }
  return shards;
}

std::vector<int32_t> DocumentLengths::measure(RowRange rows) const {
  std::vector<int32_t> lengths;
  if (counts_) {
    const auto table = counts_->slice(rows.begin, rows.end);
    for (const auto& chunk : table->column(0)->chunks()) {
      const arrow::ArrayData& counts = *chunk->data();
      for (int64_t row = 0; row < counts.length; ++row) {
        const int64_t count = is_valid(counts, row) ? integer_at(counts, row) : 0;
        lengths.push_back(static_cast<int32_t>(std::clamp<int64_t>(count, 0, INT32_MAX)));
      }
    }
    return lengths;
  }
  lengths.resize(rows.end - rows.begin);
  for (ListSource& source : list_sources(*lists_, {&rows, 1})) {
    for (size_t i = 0; source.store == nullptr && i < source.ranges.size(); ++i) {
      const int64_t begin = rows.begin + source.positions[i];
      source.ranges[i] = {begin, begin + (source.ranges[i].end - source.ranges[i].begin)};
    }
    std::vector<int32_t> found;
    source.store != nullptr ? source.store->list_lengths(source.ranges, source.column, found)
                            : lists_->list_lengths(source.ranges, 0, found);
    auto next = found.begin();
    for (size_t i = 0; const auto [begin, end] : source.ranges) {
      next = std::ranges::copy_n(next, end - begin, lengths.begin() + source.positions[i++]).in;
    }
  }
  return lengths;
}

}  // namespace shardsmith
