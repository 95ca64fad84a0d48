#include "dataset/arrays/stored_values.h"

#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/attribute.h"

namespace shardsmith {
namespace {

std::optional<double> finite_attribute(const Attributes& attributes, const char* name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return std::nullopt;
  std::string text = attribute_json(found->second);
  std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
  const std::optional<double> number = parse_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

}  // namespace

Array array_in(const arrow::ArrayData& paths, int64_t row, const std::string& column) {
  if (!is_valid(paths, row)) fail<DataError>("its '{}' is null", printable(column));
  return open_array(std::string(bytes_at(paths, row)));
}

std::optional<std::string> scale_warning(const std::string& column, const Array& array) {
  const Attributes attributes = array.attributes();
  for (const auto& [name, neutral] :
       {std::pair("scale_factor", 1), {"add_offset", 0}, {"scl_slope", 1}, {"scl_inter", 0}}) {
    if (finite_attribute(attributes, name).value_or(neutral) == neutral) continue;
    return fmt::format(
        "'{}' has a {}, which is not applied: its values come as they are stored. Open it with "
        "decode=True.",
        printable(column), name);
  }
  return std::nullopt;
}

std::vector<double> missing_marks(const Array& array) {
  const Attributes attributes = array.attributes();
  std::vector<double> marks;
  for (const char* name : {"_FillValue", "missing_value"}) {
    if (const auto mark = finite_attribute(attributes, name)) marks.push_back(*mark);
  }
  return marks;
}

}  // namespace shardsmith
