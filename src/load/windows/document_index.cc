#include "load/windows/document_index.h"

#include <arrow/table.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "columns/tokens.h"

namespace shardsmith {
namespace {

constexpr int64_t kBlockRows = 512;
// Enough row groups for every core.
constexpr int64_t kMeasuredRows = 2048 * kBlockRows;

}  // namespace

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

DocumentIndex::DocumentIndex(const Dataset& dataset, const std::string& column)
    : lists_(dataset.select_columns({column}).store()) {
  const RowRange first{0, std::min<int64_t>(dataset.size(), 1)};
  const std::vector<ListSource> sources = list_sources(*lists_, {&first, 1});
  const RowStore* const source = sources.empty() ? nullptr : sources[0].store;
  const FieldPtr counts = dataset.schema()->GetFieldByName(kLengthColumn);
  if (find_token_column(*lists_->schema()) >= 0 && counts &&
      arrow::is_integer(counts->type()->id()) &&
      (source == nullptr || !source->has_list_offsets())) {
    counts_ = dataset.select_columns({kLengthColumn});
  }
  const std::vector<ShardSummary> shards = lists_->shards();
  if (source != nullptr && is_counted_column(*source->schema(), sources[0].column) &&
      !shards.empty() &&
      std::ranges::all_of(shards, [](auto& shard) { return shard.tokens >= 0; })) {
    cut_into_shards(shards);
    return;
  }
  rows_ = RowIndex({0, dataset.size()});
  auto blocks = std::make_unique<RowIndex>(measure_blocks({0, dataset.size()}));
  tokens_ = RowIndex({0, blocks->rows()});
  blocks_ = std::vector<std::atomic<const RowIndex*>>(1);
  blocks_[0] = blocks.release();
}

DocumentIndex::~DocumentIndex() {
  for (const auto& blocks : blocks_) delete blocks.load();
}

void DocumentIndex::cut_into_shards(const std::vector<ShardSummary>& shards) {
  std::vector<int64_t> rows = {0};
  std::vector<int64_t> tokens = {0};
  for (const ShardSummary& shard : shards) {
    rows.push_back(rows.back() + shard.rows);
    if (shard.tokens > INT64_MAX - tokens.back()) throw DataError("it claims too many tokens");
    tokens.push_back(tokens.back() + shard.tokens);
  }
  rows_ = RowIndex(std::move(rows));
  tokens_ = RowIndex(std::move(tokens));
  blocks_ = std::vector<std::atomic<const RowIndex*>>(shards.size());
}

std::vector<int32_t> DocumentIndex::measure(RowRange rows) const {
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

std::shared_ptr<const RowIndex> DocumentIndex::keep(int64_t first_row,
                                                    std::span<const int32_t> lengths) const {
  std::vector<int64_t> starts(lengths.size() + 1);
  for (size_t i = 0; i < lengths.size(); ++i) starts[i + 1] = starts[i] + lengths[i];
  auto documents = std::make_shared<const RowIndex>(std::move(starts));
  documents_.put(first_row, documents, 20 * std::ssize(lengths));
  return documents;
}

RowIndex DocumentIndex::measure_blocks(RowRange rows) const {
  std::vector<int64_t> starts = {0};
  for (int64_t begin = rows.begin; begin < rows.end; begin += kMeasuredRows, heartbeat()) {
    const std::vector<int32_t> lengths =
        measure({begin, std::min(begin + kMeasuredRows, rows.end)});
    for (int64_t at = 0; at < std::ssize(lengths); at += kBlockRows) {
      const auto block =
          std::span(lengths).subspan(at, std::min(kBlockRows, std::ssize(lengths) - at));
      starts.push_back(starts.back() + keep(begin + at, block)->rows());
    }
  }
  return RowIndex(std::move(starts));
}

void DocumentIndex::fail_count(int64_t row) const {
  fail<DataError>("from {} on, there are not as many tokens as the manifest says",
                  lists_->place_of(row));
}

const RowIndex& DocumentIndex::blocks_of(size_t section) const {
  const RowIndex* known = blocks_[section].load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto blocks =
      std::make_unique<RowIndex>(measure_blocks({rows_.start(section), rows_.start(section + 1)}));
  if (blocks->rows() != tokens_.start(section + 1) - tokens_.start(section)) {
    fail_count(rows_.start(section));
  }
  return blocks_[section].compare_exchange_strong(known, blocks.get()) ? *blocks.release() : *known;
}

std::shared_ptr<const RowIndex> DocumentIndex::documents_of(size_t section, size_t block) const {
  const RowIndex& blocks = blocks_of(section);
  const int64_t row = rows_.start(section) + (static_cast<int64_t>(block) * kBlockRows);
  auto documents = documents_.find<RowIndex>(row);
  if (!documents) {
    documents = keep(row, measure({row, std::min(row + kBlockRows, rows_.start(section + 1))}));
  }
  if (documents->rows() != blocks.start(block + 1) - blocks.start(block)) fail_count(row);
  return documents;
}

void DocumentIndex::append_parts(RowRange tokens, std::vector<ListPart>& parts) const {
  while (tokens.begin < tokens.end) {
    const size_t section = tokens_.find(tokens.begin);
    const RowIndex& blocks = blocks_of(section);
    const size_t block = blocks.find(tokens.begin - tokens_.start(section));
    const int64_t origin = tokens_.start(section) + blocks.start(block);
    const int64_t first_row = rows_.start(section) + (static_cast<int64_t>(block) * kBlockRows);
    const std::shared_ptr<const RowIndex> documents = documents_of(section, block);
    for (size_t i = documents->find(tokens.begin - origin);
         i < documents->parts() && tokens.begin < tokens.end; ++i) {
      const int64_t begin = origin + documents->start(i);
      const int64_t end = origin + documents->start(i + 1);
      if (begin == end) continue;
      parts.push_back({first_row + static_cast<int64_t>(i), end - begin, tokens.begin - begin,
                       std::min(end, tokens.end) - tokens.begin});
      tokens.begin += parts.back().length;
    }
  }
}

int64_t DocumentIndex::first_token_of(int64_t row) const {
  const size_t section = rows_.find(row);
  const size_t block = (row - rows_.start(section)) / kBlockRows;
  return tokens_.start(section) + blocks_of(section).start(block) +
         documents_of(section, block)->start((row - rows_.start(section)) % kBlockRows);
}

std::string DocumentIndex::place_of(int64_t token) const {
  std::vector<ListPart> parts;
  try {
    append_parts({token, token + 1}, parts);
  } catch (const Error&) {
    return "a row from " + lists_->place_of(rows_.start(tokens_.find(token))) + " on";
  }
  return lists_->place_of(parts[0].row);
}

}  // namespace shardsmith
