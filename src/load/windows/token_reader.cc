#include "load/windows/token_reader.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "base/permutation.h"
#include "base/text.h"
#include "columns/tokens.h"
#include "dataset/views/views.h"
#include "load/windows/document_lengths.h"
#include "load/windows/token_masks.h"

namespace shardsmith {
namespace {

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

}  // namespace

std::string token_column_of(const arrow::Schema& schema) {
  const int found = find_id_column(schema);
  if (found < 0) {
    fail<UsageError>(
        "context and packing need a column of token ids called 'tokens' or 'input_ids', as `pack "
        "text` makes. The columns are {}.",
        quoted_list(schema.field_names()));
  }
  return schema.field(found)->name();
}

TokenReader::TokenReader(const Dataset& dataset, std::vector<std::string> columns,
                         bool are_examples, std::vector<TokenValues> carried)
    : lists_(dataset), carried_(std::move(carried)) {
  const std::string tokens = token_column_of(*dataset.schema());
  std::erase(columns, tokens);
  std::vector<std::string> read = mask_columns(*dataset.schema(), columns, are_examples);
  masks_ = read.size();
  read.insert(read.begin(), tokens);
  for (const TokenValues& values : carried_) {
    const FieldPtr field = dataset.schema()->GetFieldByName(values.name);
    const bool is_there = field && holds_number_lists(field->type());
    const int64_t position = std::ranges::find(read, values.name) - read.begin();
    if (is_there && position == std::ssize(read)) read.push_back(values.name);
    carried_at_.push_back(is_there ? position : -1);
  }
  lists_ = dataset.select_columns(read);
  store_ = lists_.store();
}

Dataset TokenReader::tokens() const {
  return lists_.select_columns({lists_.schema()->field(0)->name()});
}

uint64_t TokenReader::identify() const {
  constexpr int64_t kProbes = 64;
  const StorePtr store = tokens().store();
  std::vector<RowRange> probes;
  for (int64_t i = 0; i < kProbes; ++i) append_row(probes, pick_below(store->size(), scramble(i)));
  Hasher hasher;
  hasher.add_number(store->size());
  const std::vector<Chunks> found = store->read(probes, all_columns(*store), {});
  std::vector<int64_t> ids;
  for (const Run& run : lists_in(found[0])) {
    ids.resize(run.length);
    if (run.length > 0) Integers::of(*run.array, run.start).widen(0, run.length, ids.data());
    hasher.add_item(bytes_of(std::span(ids)));
  }
  return hash64(hasher.hex());
}

void TokenReader::read(std::span<const ListPart> parts, std::span<TokenPiece> pieces,
                       const ReadContext& context, const Take& take) const {
  if (lists_.schema()->num_fields() == 1 && carried_.empty())
    read_parts(parts, pieces, context, take);
  read_documents(parts, pieces, context, take);
}

// A piece that has been given is left with values.
void TokenReader::read_parts(std::span<const ListPart> parts, std::span<TokenPiece> pieces,
                             const ReadContext& context, const Take& take) const {
  std::vector<RowRange> rows;
  for (const ListPart& part : parts) append_row(rows, part.row);
  for (const ListSource& source : list_sources(*store_, rows)) {
    if (source.store == nullptr) continue;
    std::vector<ListPart> theirs;
    std::vector<TokenPiece*> own;
    for (size_t i = 0; i < source.ranges.size(); ++i) {
      for (int64_t row = source.ranges[i].begin, k = source.positions[i];
           row < source.ranges[i].end; ++row, ++k) {
        theirs.push_back({row, parts[k].list_length, parts[k].start, parts[k].length});
        own.push_back(&pieces[k]);
      }
    }
    source.store->read_list_parts(theirs, source.column, context, [&](size_t i, Integers values) {
      own[i]->values = values;
      take(*own[i]);
    });
  }
}

// Reads whole rows for the other pieces, all at once.
void TokenReader::read_documents(std::span<const ListPart> parts, std::span<TokenPiece> pieces,
                                 const ReadContext& context, const Take& take) const {
  std::vector<RowRange> rows;
  // Each piece's position, and that of its document among the rows.
  std::vector<std::pair<size_t, size_t>> wanted;
  for (size_t i = 0, count = 0; i < parts.size(); ++i) {
    if (pieces[i].values.bytes != nullptr) continue;
    if (rows.empty() || rows.back().end != parts[i].row + 1) {
      append_row(rows, parts[i].row);
      ++count;
    }
    wanted.emplace_back(i, count - 1);
  }
  if (wanted.empty()) return;
  const std::vector<Chunks> columns =
      store_->read(rows, all_columns(*store_), {context.threads, false, true});
  std::vector<std::vector<Run>> lists(columns.size());
  std::ranges::transform(columns, lists.begin(), lists_in);
  std::vector<float> weights;
  std::string carried;
  for (const auto& [i, document] : wanted) {
    const auto [row, list_length, start, length] = parts[i];
    const Run run = lists[0][document];
    if (run.length != list_length || run.array == nullptr) {
      fail<DataError>("{} has {} tokens, but its {} says {}. Leave that column out.",
                      store_->place_of(row), run.length, kLengthColumn, list_length);
    }
    for (int64_t k = 0; run.array->MayHaveNulls() && k < run.length; ++k) {
      if (!is_valid(*run.array, run.start + k)) {
        fail<DataError>("{} has a null among its tokens", store_->place_of(row));
      }
    }
    TokenPiece& piece = pieces[i];
    try {
      for (size_t mask = 1; mask <= masks_; ++mask) {
        if (lists[mask][document].array == nullptr) continue;
        if (piece.weights == nullptr) weights.assign(length, 1.0F);
        piece.weights = weights.data();
        apply_mask(lists_.schema()->field(static_cast<int>(mask))->name(), lists[mask][document],
                   run, start, weights);
      }
      carried.clear();
      for (size_t k = 0; k < carried_.size(); ++k) {
        const Run values = carried_at_[k] < 0 ? Run{} : lists[carried_at_[k]][document];
        carried_[k].append(values, parts[i], carried);
      }
    } catch (const DataError& error) {
      fail<DataError>("{}: {}", store_->place_of(row), error.what());
    }
    piece.carried = carried;
    piece.values = Integers::of(*run.array, run.start + start);
    take(piece);
  }
}

}  // namespace shardsmith
