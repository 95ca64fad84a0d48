#include "load/token_stream.h"

#include <arrow/record_batch.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/cells.h"
#include "columns/tokens.h"
#include "dataset/staged_column.h"
#include "dataset/views/views.h"
#include "load/token_masks.h"

namespace shardsmith {

struct TokenStream::Block {
  /// If the lists lie in place. `starts` is then of these arrays, and otherwise of the documents.
  std::shared_ptr<const Chunks> chunks;
  RowIndex starts;
};

namespace {

constexpr int64_t kBlockRows = 16'384;
constexpr const char* kLengthColumn = "token_count";

bool holds_token_lists(const arrow::Field& field) {
  return arrow::is_list(field.type()->id()) &&
         arrow::is_integer(field.type()->field(0)->type()->id());
}

std::string token_column(const arrow::Schema& schema) {
  if (const int found = find_token_column(schema); found >= 0) return schema.field(found)->name();
  for (const char* name : {"tokens", "input_ids"}) {
    const FieldPtr field = schema.GetFieldByName(name);
    if (field && holds_token_lists(*field)) return name;
  }
  fail<UsageError>(
      "context needs a column of token ids called 'tokens' or 'input_ids'. The columns are {}.",
      quoted_list(schema.field_names()));
}

Dataset tokens_and_masks(const Dataset& dataset, std::vector<std::string> columns) {
  const std::string tokens = token_column(*dataset.schema());
  std::erase(columns, tokens);
  columns = mask_columns(*dataset.schema(), columns);
  columns.insert(columns.begin(), tokens);
  return dataset.select_columns(columns);
}

// Each row's list. That of a null has no array.
std::vector<Run> lists_in(const Chunks& column) {
  std::vector<Run> lists;
  for (const DataPtr& chunk : column) {
    for (int64_t i = 0; i < chunk->length; ++i) {
      lists.push_back(is_valid(*chunk, i) ? elements_at(*chunk, i) : Run{});
    }
  }
  return lists;
}

std::span<const int32_t> offsets_of(const arrow::ArrayData& lists) {
  return {lists.GetValues<int32_t>(1), static_cast<size_t>(lists.length + 1)};
}

bool has_plain_offsets(const DataPtr& lists) {
  return lists->type->id() == arrow::Type::LIST && lists->length > 0 && !lists->MayHaveNulls() &&
         !lists->child_data[0]->MayHaveNulls() && offsets_of(*lists).front() >= 0 &&
         offsets_of(*lists).front() <= offsets_of(*lists).back() &&
         offsets_of(*lists).back() <= lists->child_data[0]->length;
}

// Gives `piece.length` tokens from the `first` of an array of lists.
void read_in_place(const arrow::ArrayData& lists, int64_t first, TokenStream::Piece piece,
                   const std::function<void(const TokenStream::Piece&)>& take) {
  const std::span<const int32_t> offsets = offsets_of(lists);
  piece.values = lists.child_data[0].get();
  piece.start = offsets[0] + first;
  const int64_t end = piece.start + piece.length;
  for (auto next = std::ranges::upper_bound(offsets, piece.start); piece.start < end; ++next) {
    if (next == offsets.end() || *next < piece.start)
      throw DataError("its lists' offsets are damaged");
    piece.length = std::min<int64_t>(*next, end) - piece.start;
    piece.ends_document = *next <= end;
    if (piece.length > 0) take(piece);
    piece.start += piece.length;
    piece.at += piece.length;
  }
}

}  // namespace

TokenStream::TokenStream(const Dataset& dataset, const std::vector<std::string>& columns)
    : lists_(tokens_and_masks(dataset, columns)),
      lengths_(lists_.select_columns({lists_.schema()->field(0)->name()})),
      store_(lists_.store()) {
  const bool is_own = find_token_column(*lengths_.schema()) >= 0;
  const FieldPtr counts = dataset.schema()->GetFieldByName(kLengthColumn);
  if (is_own && counts && arrow::is_integer(counts->type()->id())) {
    lengths_ = dataset.select_columns({kLengthColumn});
  }
  std::vector<int64_t> rows = {0};
  std::vector<int64_t> tokens = {0};
  const std::vector<ShardSummary> shards = store_->shards();
  blocks_are_shards_ = is_own && !shards.empty() &&
                       std::ranges::all_of(shards, [](auto& shard) { return shard.tokens >= 0; });
  if (blocks_are_shards_) {
    for (const ShardSummary& shard : shards) {
      rows.push_back(rows.back() + shard.rows);
      if (shard.tokens > INT64_MAX - tokens.back()) throw DataError("it claims too many tokens");
      tokens.push_back(tokens.back() + shard.tokens);
    }
  } else {
    while (rows.back() < dataset.size())
      rows.push_back(std::min(rows.back() + kBlockRows, dataset.size()));
    tokens.resize(rows.size());
    parallel_for(rows.size() - 1, 0,
                 [&](size_t i) { tokens[i + 1] = measure(rows[i], rows[i + 1]).back(); });
    std::partial_sum(tokens.begin(), tokens.end(), tokens.begin());
  }
  rows_ = RowIndex(std::move(rows));
  tokens_ = RowIndex(std::move(tokens));
}

std::vector<int64_t> TokenStream::measure(int64_t begin, int64_t end) const {
  std::vector<int64_t> starts = {0};
  starts.reserve(end - begin + 1);
  scan_rows(lengths_.select(Slice{begin, end}), [&](int64_t, const BatchPtr& batch) {
    const DataPtr column = batch->column_data(0);
    const bool is_list = column->type->num_fields() > 0;
    for (int64_t row = 0; row < column->length; ++row) {
      int64_t length = 0;
      if (is_valid(*column, row)) {
        length = is_list ? elements_at(*column, row).length : integer_at(*column, row);
      }
      starts.push_back(starts.back() + std::clamp<int64_t>(length, 0, INT32_MAX));
    }
  });
  return starts;
}

std::shared_ptr<const TokenStream::Block> TokenStream::block(size_t number) const {
  if (auto found = blocks_.find<Block>(static_cast<int64_t>(number))) return found;
  auto block = std::make_shared<Block>();
  const bool has_masks = lists_.schema()->num_fields() > 1;
  if (blocks_are_shards_ && !has_masks) block->chunks = store_->in_place(number, 0);
  if (block->chunks && std::ranges::all_of(*block->chunks, has_plain_offsets)) {
    std::vector<int64_t> starts = {0};
    for (const DataPtr& lists : *block->chunks) {
      starts.push_back(starts.back() + offsets_of(*lists).back() - offsets_of(*lists).front());
    }
    block->starts = RowIndex(std::move(starts));
  } else {
    block->chunks = nullptr;
    block->starts = RowIndex(measure(rows_.start(number), rows_.start(number + 1)));
  }
  if (block->starts.rows() != tokens_.start(number + 1) - tokens_.start(number)) {
    fail<DataError>("from {} on, there are not as many tokens as the manifest says",
                    store_->place_of(rows_.start(number)));
  }
  blocks_.put(static_cast<int64_t>(number), block,
              block->chunks ? kMapWeight : 12 * static_cast<int64_t>(block->starts.parts()));
  return block;
}

std::string TokenStream::place_of(int64_t token) const {
  const size_t number = tokens_.find(token);
  int64_t row = rows_.start(number);
  try {
    const RowIndex documents(measure(row, rows_.start(number + 1)));
    const int64_t within = token - tokens_.start(number);
    if (within < documents.rows()) row += static_cast<int64_t>(documents.find(within));
  } catch (const Error&) {
    return "a row from " + store_->place_of(row) + " on";
  }
  return store_->place_of(row);
}

void TokenStream::read(std::span<const RowRange> ranges, const ReadContext& context,
                       const std::function<void(const Piece&)>& take) const {
  // Documents that have to be read as rows, all at once.
  struct Wanted {
    Piece piece;
    int64_t row;
    int64_t length;
  };
  std::vector<Wanted> wanted;
  std::vector<RowRange> rows;
  for (size_t range = 0; range < ranges.size(); ++range) {
    int64_t at = 0;
    for (const auto [number, first, count] : tokens_.split(ranges.subspan(range, 1))) {
      const std::shared_ptr<const Block> found = block(number);
      const RowRange within{first, first + count};
      for (const auto [part, start, length] : found->starts.split({&within, 1})) {
        const int64_t whole = found->starts.start(part + 1) - found->starts.start(part);
        const Piece piece{range, at, nullptr, start, length, start + length == whole};
        at += length;
        if (found->chunks) {
          read_in_place(*(*found->chunks)[part], start, piece, take);
        } else {
          wanted.push_back({piece, rows_.start(number) + static_cast<int64_t>(part), whole});
          append_row(rows, wanted.back().row);
        }
      }
    }
  }
  if (wanted.empty()) return;

  std::vector<int> numbers(lists_.schema()->num_fields());
  std::iota(numbers.begin(), numbers.end(), 0);
  const std::vector<Chunks> columns = store_->read(rows, numbers, context);
  std::vector<std::vector<Run>> lists(columns.size());
  std::ranges::transform(columns, lists.begin(), lists_in);
  std::vector<float> weights;
  for (size_t i = 0; i < wanted.size(); ++i) {
    auto& [piece, row, length] = wanted[i];
    const Run run = lists[0][i];
    if (run.length != length || run.array == nullptr) {
      fail<DataError>("{} has {} tokens, but its {} says {}. Leave that column out.",
                      store_->place_of(row), run.length, kLengthColumn, length);
    }
    for (int64_t k = 0; run.array->MayHaveNulls() && k < run.length; ++k) {
      if (!is_valid(*run.array, run.start + k)) {
        fail<DataError>("{} has a null among its tokens", store_->place_of(row));
      }
    }
    for (const int mask : std::span(numbers).subspan(1)) {
      if (lists[mask][i].array == nullptr) continue;
      if (piece.weights == nullptr) weights.assign(piece.length, 1.0F);
      piece.weights = weights.data();
      try {
        apply_mask(lists_.schema()->field(mask)->name(), lists[mask][i], run, piece.start, weights);
      } catch (const DataError& error) {
        fail<DataError>("{}: {}", store_->place_of(row), error.what());
      }
    }
    piece.values = run.array;
    piece.start += run.start;
    take(piece);
  }
}

}  // namespace shardsmith
