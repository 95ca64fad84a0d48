#include "load/windows/document_index.h"

#include <algorithm>

#include "base/fail.h"
#include "base/heartbeat.h"

namespace shardsmith {
namespace {

constexpr int64_t kBlockRows = 512;
constexpr int64_t kMeasuredRows = DocumentLengths::kRowsAtOnce;
static_assert(kMeasuredRows % kBlockRows == 0);

}  // namespace

DocumentIndex::DocumentIndex(const Dataset& dataset, const std::string& column)
    : lengths_(dataset, column) {
  if (const std::vector<ShardSummary> shards = lengths_.counted_shards(); !shards.empty()) {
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
        lengths_.measure({begin, std::min(begin + kMeasuredRows, rows.end)});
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
                  lengths_.lists().place_of(row));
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
    documents =
        keep(row, lengths_.measure({row, std::min(row + kBlockRows, rows_.start(section + 1))}));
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
    return "a row from " + lengths_.lists().place_of(rows_.start(tokens_.find(token))) + " on";
  }
  return lengths_.lists().place_of(parts[0].row);
}

}  // namespace shardsmith
