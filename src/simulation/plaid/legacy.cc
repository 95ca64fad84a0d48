#include "simulation/plaid/legacy.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/builders.h"
#include "io/file.h"
#include "io/folder.h"

namespace shardsmith::plaid {
namespace {

using Cells = std::vector<std::vector<std::string>>;

// NumPy's savetxt wrote these files, with commas and without quotes.
Cells read_cells(const std::string& path, Hasher& digest) {
  const std::string contents = io::read_file(path);
  digest.add_item(contents);
  std::string_view text = contents;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (!is_utf8(text) || text.find('\0') != std::string::npos) {
    fail<DataError>("{} is not UTF-8", io::name_of(path));
  }
  Cells rows;
  for (const auto part : std::views::split(text, '\n')) {
    const std::string_view line = trim(std::string_view(part.begin(), part.end()));
    if (line.find_first_not_of(", \t\r") == std::string::npos) continue;
    rows.emplace_back();
    for (const auto cell : std::views::split(line, ',')) {
      std::string_view value = trim(std::string_view(cell.begin(), cell.end()));
      if (value.size() > 1 && value.front() == '"' && value.back() == '"') {
        value = value.substr(1, value.size() - 2);
      }
      rows.back().emplace_back(value);
    }
    if (rows.back().size() != rows[0].size()) {
      fail<DataError>("{} has {} names, and a line of {} values", io::name_of(path), rows[0].size(),
                      rows.back().size());
    }
  }
  return rows;
}

DataPtr numbers_in(const Cells& rows, size_t column, const std::string& file) {
  ValueColumn<double> values;
  for (const auto& row : rows | std::views::drop(1)) {
    const auto number = parse_number<double>(row[column]);
    if (!number) {
      fail<DataError>("{} has '{}' where PLAID writes a number, with commas between numbers", file,
                      printable(row[column]));
    }
    values.append(*number);
  }
  return values.finish(arrow::float64());
}

}  // namespace

BatchPtr legacy_columns(const std::string& sample_folder, Hasher& digest) {
  arrow::FieldVector fields;
  std::vector<DataPtr> columns;
  const auto add = [&](const std::string& name, DataPtr values) {
    if (std::ranges::count(fields, name, &arrow::Field::name) > 0) {
      fail<DataError>("two of its scalars or time series are called '{}'", printable(name));
    }
    fields.push_back(arrow::field(name, values->type));
    columns.push_back(std::move(values));
  };
  for (const io::Entry& entry : io::list(sample_folder)) {
    const std::string name = ascii_lower(entry.name);
    const bool is_series = name.starts_with("time_series_") && name.ends_with(".csv");
    if (!is_series && name != "scalars.csv") continue;
    const Cells rows = read_cells(io::join(sample_folder, entry.name), digest);
    if (rows.empty()) continue;
    if (is_series ? rows[0].size() != 2 : rows.size() != 2) {
      fail<DataError>("{} should have {}", entry.name,
                      is_series ? "two columns" : "a line of names and a line of values");
    }
    for (size_t i = 0; i < rows[0].size(); ++i) {
      DataPtr values = numbers_in(rows, i, entry.name);
      if (!is_series) {
        add(rows[0][i], std::move(values));
        continue;
      }
      ListColumn list;
      list.append(values->length);
      add(rows[0][1] + (i == 0 ? "_times" : ""),
          list.finish(arrow::list(arrow::float64()), std::move(values)));
    }
  }
  if (fields.empty()) return nullptr;
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), 1, std::move(columns));
}

std::optional<std::string> LegacySplits::of(std::optional<double> number) const {
  const auto found = number ? by_number.find(*number) : by_number.end();
  if (found == by_number.end()) return {};
  return found->second;
}

LegacySplits legacy_splits(const std::string& folder, Warnings& warnings) {
  const std::string path = io::join(folder, "problem_definition/split.json");
  LegacySplits splits;
  if (!io::exists(path)) {
    if (io::exists(io::join(folder, "problem_definition/split.csv"))) {
      warnings.add("problem_definition/split.csv is not read: all samples go to one split");
    }
    return splits;
  }
  try {
    using Lists = std::map<std::string, std::vector<double>>;
    for (const auto& [name, numbers] : parse_json<SortedJson>(io::read_file(path)).get<Lists>()) {
      for (const double number : numbers) {
        const auto [entry, is_new] = splits.by_number.emplace(number, name);
        if (is_new || entry->second == name) continue;
        warnings.add(fmt::format(
            "problem_definition/split.json has sample {} in both '{}' and '{}', so it is not "
            "followed: all samples go to one split",
            number, printable(entry->second), printable(name)));
        return {};
      }
    }
  } catch (const SortedJson::exception& error) {
    fail<DataError>("{} does not map splits to lists of numbers: {}", path, error.what());
  }
  return splits;
}

}  // namespace shardsmith::plaid
