// Showing columns of token ids as text.

#include "dataset/decoded_tokens.h"

#include <arrow/array/util.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "columns/builders.h"
#include "columns/integer_lists.h"
#include "columns/tokens.h"
#include "shardsmith/inspect.h"

namespace shardsmith {
namespace {

constexpr const char* kDecodedKey = "shardsmith.decoded";
constexpr TokenDecodeOptions kSpelledOut{.skip_special_tokens = false};

struct ColumnToDecode {
  int position;
  Tokenizer tokenizer;
};

// A mask may be of booleans.
std::vector<int64_t> numbers_in(const arrow::ArrayData& lists, int64_t row) {
  const Run run = elements_at(lists, row);
  const arrow::ArrayData& values = *run.array;
  std::vector<int64_t> numbers;
  for (int64_t i = run.start; i < run.start + run.length; ++i) {
    if (!is_valid(values, i)) throw DataError("a list has a null in it");
    numbers.push_back(
        values.type->id() == arrow::Type::BOOL
            ? int64_t{arrow::bit_util::GetBit(values.buffers[1]->data(), values.offset + i)}
            : integer_at(values, i));
  }
  return numbers;
}

DataPtr texts_of(const arrow::ArrayData& lists, const Tokenizer& tokenizer) {
  BytesColumn texts;
  for (int64_t row = 0; row < lists.length; ++row) {
    if (is_valid(lists, row)) {
      texts.append(tokenizer.decode(numbers_in(lists, row), kSpelledOut));
    } else {
      texts.append_null();
    }
  }
  return texts.finish(arrow::large_utf8());
}

DataPtr trained_texts_of(const arrow::ArrayData& lists, const arrow::ArrayData& masks,
                         const Tokenizer& tokenizer) {
  ListColumn rows;
  BytesColumn texts;
  for (int64_t row = 0; row < lists.length; ++row) {
    if (!is_valid(lists, row)) {
      rows.append_null();
      continue;
    }
    const std::vector<int64_t> ids = numbers_in(lists, row);
    // Rows without a mask, as from plain text that was mixed in, are trained on whole.
    const std::vector<int64_t> mask =
        is_valid(masks, row) ? numbers_in(masks, row) : std::vector<int64_t>(ids.size(), 1);
    if (mask.size() != ids.size()) {
      fail<DataError>("a row has {} tokens, but its loss_mask has {}", ids.size(), mask.size());
    }
    rows.append(0);
    for (size_t begin = 0, end = 0; begin < ids.size(); begin = end + 1) {
      end = std::ranges::find(mask.begin() + static_cast<ptrdiff_t>(begin), mask.end(), 0) -
            mask.begin();
      if (end == begin) continue;
      texts.append(tokenizer.decode(std::span(ids).subspan(begin, end - begin), kSpelledOut));
      rows.lengthen(1);
    }
  }
  return rows.finish(arrow::list(arrow::large_utf8()), texts.finish(arrow::large_utf8()));
}

std::vector<ColumnToDecode> columns_to_decode(const arrow::Schema& schema, const Tokenizer& given,
                                              const std::function<void(const std::string&)>& warn) {
  std::vector<ColumnToDecode> columns;
  std::vector<std::string> refusals;
  const bool has_input_ids = schema.GetFieldIndex("input_ids") >= 0;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const arrow::Field& field = *schema.field(i);
    const std::string name = printable(field.name());
    const std::optional<TokenizerInfo> made = tokenizer_of(field);
    if (!made) {
      const bool holds_ids =
          is_one_of(name, {"tokens", "input_ids"}) || (name == "labels" && has_input_ids);
      if (!holds_ids || !is_integer_list(*field.type())) continue;
      warn(
          fmt::format("'{}' does not say which tokenizer made it, so its text may be wrong", name));
      columns.push_back({i, given});
    } else if (std::optional<Tokenizer> same = given.as_recorded(*made)) {
      columns.push_back({i, *std::move(same)});
    } else if (made->signature.empty() &&
               (made->kind == "external" || made->vocab_size == given.info().vocab_size)) {
      warn(
          fmt::format("'{}' was made with another file or object, so its text may be wrong", name));
      columns.push_back({i, given});
    } else {
      refusals.push_back(fmt::format("'{}' is from the tokenizer {}, not from {}. {}", name,
                                     printable(identity_of(*made)), identity_of(given.info()),
                                     tokenizer_difference(*made, given.info())));
    }
  }
  if (columns.empty()) {
    throw DataError(refusals.empty() ? "there is no column of tokens to decode" : refusals[0]);
  }
  std::ranges::for_each(refusals, warn);
  return columns;
}

int find_mask_column(const arrow::Schema& schema) {
  const int column = schema.GetFieldIndex("loss_mask");
  if (column < 0) return -1;
  const arrow::DataType& type = *schema.field(column)->type();
  const bool has_flags = is_list(type) && type.field(0)->type()->id() == arrow::Type::BOOL;
  return has_flags || is_integer_list(type) ? column : -1;
}

FieldPtr decoded_field(const std::string& name, const DataPtr& texts) {
  return arrow::field(name, texts->type, arrow::key_value_metadata({kDecodedKey}, {"true"}));
}

BatchPtr with_texts(const BatchPtr& batch, std::span<const ColumnToDecode> columns) {
  const int masked = find_id_column(*batch->schema());
  const int mask = find_mask_column(*batch->schema());
  BatchPtr result = batch;
  DataPtr trained;
  for (const auto& [position, tokenizer] : columns) {
    const std::string& name = batch->column_name(position);
    const arrow::ArrayData& lists = *batch->column_data()[position];
    try {
      const DataPtr texts = texts_of(lists, tokenizer);
      result =
          unwrap(result->SetColumn(position, decoded_field(name, texts), arrow::MakeArray(texts)));
      if (position == masked && mask >= 0) {
        trained = trained_texts_of(lists, *batch->column_data()[mask], tokenizer);
      }
    } catch (const RangeError& error) {
      fail<RangeError>("in column '{}', {}", printable(name), error.what());
    }
  }
  if (!trained) return result;
  return unwrap(result->AddColumn(mask + 1, decoded_field("trained_text", trained),
                                  arrow::MakeArray(trained)));
}

}  // namespace

bool is_decoded(const arrow::Field& field) {
  return field.HasMetadata() && field.metadata()->Contains(kDecodedKey);
}

RowRewriter token_decoder(const arrow::Schema& schema, const Tokenizer& tokenizer,
                          const std::function<void(const std::string&)>& on_warning) {
  const auto warn = [&](const std::string& message) {
    if (on_warning) on_warning(message);
  };
  return [columns = columns_to_decode(schema, tokenizer, warn)](const arrow::Table& rows) {
    const BatchPtr batch = with_texts(unwrap(rows.CombineChunksToBatch()), columns);
    return unwrap(arrow::Table::FromRecordBatches({batch}));
  };
}

}  // namespace shardsmith
