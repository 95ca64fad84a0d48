// Finding the rows that have the same key, within a dataset or between two.

#include <arrow/scalar.h>
#include <arrow/table.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/fail.h"
#include "base/hash.h"
#include "base/text.h"
#include "columns/cells.h"
#include "columns/conform.h"
#include "columns/value_text.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

struct KeyedRow {
  Digest key;
  int64_t row;

  auto operator<=>(const KeyedRow&) const = default;
};

bool is_of_bytes(const arrow::DataType& type) {
  return arrow::is_base_binary_like(type.id()) || arrow::is_binary_view_like(type.id());
}

void append_key(const arrow::ArrayData& column, int64_t row, std::string& key) {
  const arrow::DataType& type = *storage_of(column.type);
  const auto append_number = [&](int64_t number) { key += bytes_of(std::span(&number, 1)); };
  if (arrow::is_integer(type.id())) {
    const int64_t number = integer_at(column, row);
    append_number(number);
    key += number < 0 && arrow::is_signed_integer(type.id()) ? '-' : '+';
  } else if (arrow::is_floating(type.id())) {
    double number = float_at(column, row);
    // Zero has two patterns of bits, and NaN has many.
    if (number == 0) number = 0;
    if (std::isnan(number)) number = std::numeric_limits<double>::quiet_NaN();
    key += bytes_of(std::span(&number, 1));
  } else if (type.id() == arrow::Type::BOOL) {
    key += arrow::bit_util::GetBit(column.buffers[1]->data(), column.offset + row) ? '1' : '0';
  } else {
    const std::string_view bytes = bytes_at(column, row);
    if (is_of_bytes(type)) append_number(std::ssize(bytes));
    key += bytes;
  }
}

// Gives each row's number and a hash of all its values, or nothing if one is null. Integers of any
// width hash alike, and so do all kinds of text, both zeros, and all NaNs.
void for_each_key(const Dataset& keys,
                  const std::function<void(int64_t, const std::optional<Digest>&)>& visit) {
  if (keys.schema()->num_fields() == 0) throw UsageError("name a column to be the key");
  std::vector<TypePtr> types;
  for (const FieldPtr& field : keys.schema()->fields()) types.push_back(key_type(*field));
  std::string key;
  scan_rows(keys, [&](int64_t first, const BatchPtr& batch) {
    std::vector<DataPtr> columns = batch->column_data();
    for (size_t i = 0; i < columns.size(); ++i) columns[i] = conform(columns[i], types[i]);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (!std::ranges::all_of(columns, [&](const DataPtr& c) { return is_valid(*c, row); })) {
        visit(first + row, std::nullopt);
        continue;
      }
      key.clear();
      for (const DataPtr& column : columns) append_key(*column, row, key);
      visit(first + row, hash128(key));
    }
  });
}

// Without the rows that have a null.
std::vector<KeyedRow> sorted_keys(const Dataset& keys) {
  std::vector<KeyedRow> rows;
  rows.reserve(keys.size());
  for_each_key(keys, [&](int64_t row, const std::optional<Digest>& key) {
    if (key) rows.push_back({*key, row});
  });
  std::ranges::sort(rows);
  return rows;
}

void check_comparable(const Dataset& left, const Dataset& right) {
  for (int i = 0; i < left.schema()->num_fields(); ++i) {
    const TypePtr a = key_type(*left.schema()->field(i));
    const TypePtr b = key_type(*right.schema()->field(i));
    if (a->Equals(b) || b->id() == arrow::Type::NA || (is_of_bytes(*a) && is_of_bytes(*b)) ||
        (arrow::is_integer(a->id()) && arrow::is_integer(b->id()))) {
      continue;
    }
    fail<UsageError>("the key '{}' is {} here and {} in the other dataset",
                     printable(left.schema()->field(i)->name()), a->ToString(), b->ToString());
  }
}

std::string key_text(const Dataset& keys, int64_t row) {
  std::vector<std::string> values;
  const auto table = keys.take({&row, 1});
  for (const auto& column : table->columns()) {
    values.push_back(unwrap(column->GetScalar(0))->ToString());
  }
  return quoted_list(values);
}

}  // namespace

TypePtr key_type(const arrow::Field& field) {
  TypePtr type = storage_of(field.type());
  if (type->id() == arrow::Type::DICTIONARY) {
    type = static_cast<const arrow::DictionaryType&>(*type).value_type();
  }
  if (type->num_fields() > 0) {
    fail<UsageError>("column '{}' is nested, and cannot be a key", printable(field.name()));
  }
  return type;
}

std::vector<int64_t> find_partners(const Dataset& left, const Dataset& right,
                                   const JoinOptions& options) {
  check_comparable(left, right);
  const std::vector<KeyedRow> keys = sorted_keys(right);
  const auto repeat = std::ranges::adjacent_find(keys, {}, &KeyedRow::key);
  if (repeat != keys.end() && options.repeated == "error") {
    fail<DataError>(
        "rows {} and {} of the other dataset have the same key, {}. Pass repeated='first' or "
        "'last' to choose one.",
        repeat[0].row, repeat[1].row, key_text(right, repeat->row));
  }
  std::vector<int64_t> partners;
  partners.reserve(left.size());
  for_each_key(left, [&](int64_t row, const std::optional<Digest>& key) {
    const auto found = key ? std::ranges::equal_range(keys, *key, {}, &KeyedRow::key)
                           : std::ranges::subrange(keys.end(), keys.end());
    if (found.empty() && options.missing == "error") {
      fail<DataError>(
          "the other dataset lacks the key of row {}, {}. Pass missing='null', 'keep' or 'drop' to "
          "allow that.",
          row, key_text(left, row));
    }
    const bool takes_last = options.repeated == "last";
    partners.push_back(found.empty() ? -1 : (takes_last ? found.back() : found.front()).row);
  });
  return partners;
}

Dataset Dataset::unique(const std::vector<std::string>& columns) const {
  std::vector<bool> is_repeat(size());
  {
    const std::vector<KeyedRow> keys = sorted_keys(select_columns(columns));
    for (size_t i = 1; i < keys.size(); ++i)
      is_repeat[keys[i].row] = keys[i].key == keys[i - 1].key;
  }
  RowSet kept;
  for (int64_t row = 0; row < size(); ++row) {
    if (!is_repeat[row]) kept.add(row);
  }
  return Dataset(subset_store(store(), std::move(kept)));
}

}  // namespace shardsmith
