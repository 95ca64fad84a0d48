#include "dataset/arrays/stored_values.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "formats/attribute.h"

namespace shardsmith {

Array array_in(const arrow::ArrayData& paths, int64_t row, const std::string& column) {
  if (!is_valid(paths, row)) fail<DataError>("its '{}' is null", printable(column));
  return open_array(std::string(bytes_at(paths, row)));
}

std::optional<std::string> scale_warning(const std::string& column, const Array& array) {
  const Attributes attributes = array.attributes();
  for (const auto& [name, neutral] :
       {std::pair("scale_factor", 1), {"add_offset", 0}, {"scl_slope", 1}, {"scl_inter", 0}}) {
    const std::vector<double> given = numbers_in(attributes, name);
    if (given.empty() || !std::isfinite(given[0]) || given[0] == neutral) continue;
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
    std::ranges::copy_if(numbers_in(attributes, name), std::back_inserter(marks),
                         [](double mark) { return std::isfinite(mark); });
  }
  return marks;
}

}  // namespace shardsmith
