#include "load/windows/token_stream.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "columns/tokens.h"
#include "dataset/views/views.h"
#include "load/windows/token_masks.h"

namespace shardsmith {
namespace {

Dataset tokens_and_masks(const Dataset& dataset, std::vector<std::string> columns) {
  const arrow::Schema& schema = *dataset.schema();
  const int found = find_id_column(schema);
  if (found < 0) {
    fail<UsageError>(
        "context needs a column of token ids called 'tokens' or 'input_ids'. The columns are {}.",
        quoted_list(schema.field_names()));
  }
  std::erase(columns, schema.field(found)->name());
  columns = mask_columns(schema, columns);
  columns.insert(columns.begin(), schema.field(found)->name());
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

}  // namespace

TokenStream::TokenStream(const Dataset& dataset, const std::vector<std::string>& columns)
    : lists_(tokens_and_masks(dataset, columns)),
      store_(lists_.store()),
      documents_(dataset, lists_.schema()->field(0)->name()) {}

void TokenStream::read(std::span<const RowRange> ranges, const ReadContext& context,
                       const Take& take) const {
  std::vector<ListPart> parts;
  std::vector<Piece> pieces;
  for (size_t range = 0; range < ranges.size(); ++range) {
    documents_.append_parts(ranges[range], parts);
    for (int64_t at = 0; pieces.size() < parts.size(); at += pieces.back().length) {
      const ListPart& part = parts[pieces.size()];
      pieces.push_back({range, at, part.length, part.start + part.length == part.list_length});
    }
  }
  if (lists_.schema()->num_fields() == 1) read_parts(parts, pieces, context, take);
  read_documents(parts, pieces, context, take);
}

// A piece that has been given is left with values.
void TokenStream::read_parts(std::span<const ListPart> parts, std::span<Piece> pieces,
                             const ReadContext& context, const Take& take) const {
  std::vector<RowRange> rows;
  for (const ListPart& part : parts) append_row(rows, part.row);
  for (const ListSource& source : list_sources(*store_, rows)) {
    if (source.store == nullptr) continue;
    std::vector<ListPart> theirs;
    std::vector<Piece*> own;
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
void TokenStream::read_documents(std::span<const ListPart> parts, std::span<Piece> pieces,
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
    Piece& piece = pieces[i];
    for (int mask = 1; mask < std::ssize(lists); ++mask) {
      if (lists[mask][document].array == nullptr) continue;
      if (piece.weights == nullptr) weights.assign(length, 1.0F);
      piece.weights = weights.data();
      try {
        apply_mask(lists_.schema()->field(mask)->name(), lists[mask][document], run, start,
                   weights);
      } catch (const DataError& error) {
        fail<DataError>("{}: {}", store_->place_of(row), error.what());
      }
    }
    piece.values = Integers::of(*run.array, run.start + start);
    take(piece);
  }
}

}  // namespace shardsmith
