#include "pack/asked_columns.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "columns/batch.h"

namespace shardsmith {

std::string without_mark(std::string_view asked) {
  if (asked.size() > 1 && asked.ends_with('?')) asked.remove_suffix(1);
  return std::string(asked);
}

bool is_asked_for(std::string_view column, std::span<const std::string> asked) {
  return std::ranges::any_of(asked, [&](const std::string& name) {
    return is_one_of(name_key(column), {name_key(name), name_key(without_mark(name))});
  });
}

std::optional<int> find_asked_column(const arrow::Schema& schema, std::string_view asked) {
  const std::vector<std::string> names = schema.field_names();
  std::optional<size_t> found = find_name(names, asked);
  if (!found) found = find_name(names, without_mark(asked));
  return found ? std::optional(static_cast<int>(*found)) : std::nullopt;
}

std::optional<int> expect_asked_column(const arrow::Schema& schema, std::string_view asked,
                                       std::string_view flag, const std::string& input,
                                       bool starts_input) {
  const std::optional<int> found = find_asked_column(schema, asked);
  if (found || !starts_input || without_mark(asked) != asked) return found;
  const std::vector<std::string> names = schema.field_names();
  fail<DataError>(
      "{} has no column '{}'.{} Its columns are {}. If only other rows have it, pass {} {}", input,
      printable(asked), did_you_mean(asked, names), quoted_list(names), flag,
      shell_quoted(printable(asked) + "?"));
}

std::string stored_name(std::string_view asked) {
  std::string name = without_mark(asked);
  std::string words = "_" + ascii_lower(name);
  std::ranges::replace_if(words, [](char c) { return c == ' ' || c == '-'; }, '_');
  const bool is_plural = words.ends_with('s');
  if (is_plural) words.pop_back();
  for (const std::string_view ending : {"_file_name", "_filename", "_path", "_file"}) {
    if (!words.ends_with(ending)) continue;
    const size_t length = words.size() - ending.size();
    name = length > 1 ? name.substr(0, length - 1) : "file";
    if (is_plural && !name.ends_with('s')) name += 's';
    break;
  }
  return name;
}

std::string path_column_name(std::string_view asked) {
  const std::string name = without_mark(asked);
  return name_key(stored_name(asked)) == name_key(name) ? name + "_path" : name;
}

}  // namespace shardsmith
