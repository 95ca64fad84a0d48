#include "report/subject.h"

#include <arrow/table.h>
#include <arrow/type_traits.h>

#include <cmath>
#include <numeric>

#include "base/heartbeat.h"
#include "base/permutation.h"
#include "base/units.h"
#include "columns/cells.h"
#include "columns/value_text.h"
#include "dataset/row_store.h"

namespace shardsmith::report {

Subject::Subject(const std::string& path)
    : info_(shardsmith::info(path)), rows_(open_splits(path)) {}

Dataset Subject::open_splits(const std::string& path) {
  if (info_.splits.empty()) return open(path);
  std::optional<std::string> config;
  if (!info_.config.empty()) config = info_.config;
  std::vector<Dataset> splits;
  for (const auto& [name, counts] : info_.splits) {
    heartbeat();
    for (const ShardSummary& shard :
         splits.emplace_back(open(path, {.split = name, .config = config})).store()->shards()) {
      shard_bytes_.push_back(static_cast<double>(shard.bytes));
    }
  }
  return concat(splits);
}

std::optional<std::string> Subject::find(std::initializer_list<std::string_view> names,
                                         bool (*accepts)(const arrow::DataType&)) const {
  const std::vector<std::string> present = rows_.schema()->field_names();
  for (const std::string_view name : names) {
    const std::optional<size_t> found = find_name(present, name);
    if (found && accepts(*rows_.schema()->fields()[*found]->type())) return present[*found];
  }
  return std::nullopt;
}

std::vector<int64_t> Subject::spread_rows(int64_t count, int64_t run) const {
  std::vector<int64_t> rows(std::min(count, rows_.size()));
  std::iota(rows.begin(), rows.end(), 0);
  const int64_t parts = count / run;
  const auto start_of = [&](int64_t part) {
    return static_cast<int64_t>(static_cast<__int128_t>(rows_.size()) * part / parts);
  };
  // A run lies at random within its part, so that rows in a regular pattern do not mislead.
  for (int64_t i = 0; count < rows_.size() && i < count; ++i) {
    const int64_t part = i / run;
    const int64_t room = start_of(part + 1) - start_of(part) - run + 1;
    rows[i] = start_of(part) + pick_below(room, scramble(part)) + (i % run);
  }
  return rows;
}

BatchPtr Subject::survey(const std::vector<std::string>& columns) const {
  // Runs keep the shards and pages that are touched to a few hundred.
  const bool is_small = rows_.size() <= 100'000 && info_.total.shards <= 400;
  return take(is_small ? spread_rows(100'000) : spread_rows(10'000, 25), columns);
}

BatchPtr Subject::take(std::span<const int64_t> rows,
                       const std::vector<std::string>& columns) const {
  heartbeat();
  return unwrap(rows_.select_columns(columns).take(rows)->CombineChunksToBatch());
}

std::string Subject::extent_of(int64_t count) const {
  const std::string all = format_count(rows_.size(), "row");
  return count == rows_.size() ? "all " + all
                               : fmt::format("a sample of {} of the {}", format_count(count), all);
}

std::string Subject::place_of(int64_t row) const {
  for (const auto& [name, counts] : info_.splits) {
    if (row < counts.rows) return fmt::format("{} {}", name, format_count(row));
    row -= counts.rows;
  }
  return "";
}

bool holds_text(const arrow::DataType& type) {
  if (type.id() != arrow::Type::DICTIONARY) {
    return arrow::is_string(type.id()) || type.id() == arrow::Type::STRING_VIEW;
  }
  return holds_text(*static_cast<const arrow::DictionaryType&>(type).value_type());
}

bool holds_integers(const arrow::DataType& type) { return arrow::is_integer(type.id()); }

std::string text_at(const arrow::ArrayData& column, int64_t row) {
  if (holds_text(*column.type) && is_valid(column, row)) {
    if (!is_indirect(*column.type)) return std::string(bytes_at(column, row).substr(0, 2000));
    const Run value = follow(column, row);
    return text_at(*value.array, value.start);
  }
  std::string text;
  append_value(text, column, row, Notation::kBrief);
  return text;
}

std::vector<double> integers_of(const arrow::ArrayData& column) {
  std::vector<double> values(column.length, NAN);
  for (int64_t row = 0; row < column.length; ++row) {
    if (is_valid(column, row)) values[row] = static_cast<double>(integer_at(column, row));
  }
  return values;
}

}  // namespace shardsmith::report
