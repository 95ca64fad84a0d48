#include <fmt/format.h>

#include <algorithm>

#include "array/store.h"
#include "array/title.h"
#include "base/json_text.h"
#include "base/shape.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/attribute.h"

namespace shardsmith {
namespace {

double ratio_of(const ArrayInfo& info) {
  return info.stored_bytes > 0
             ? static_cast<double>(info.bytes) / static_cast<double>(info.stored_bytes)
             : 0;
}

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

std::string json_list(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

// A tiny file may hold a vast attribute, which would take minutes to spell out.
std::string shown_attribute(std::string_view value) {
  constexpr int64_t kLargestShown = 1 << 20;
  return std::ssize(value) > kLargestShown ? fmt::format("\"<{}>\"", format_size(std::ssize(value)))
                                           : attribute_json(value);
}

bool is_scaled(const Attributes& attributes) {
  return attributes.contains("scale_factor") || attributes.contains("add_offset") ||
         attributes.contains("scl_slope");
}

std::string json_names(const Dims& dims) {
  std::vector<std::string> names(dims.size());
  std::ranges::transform(dims, names.begin(), json_string);
  return dims.empty() ? "null" : fmt::format("[{}]", fmt::join(names, ","));
}

}  // namespace

std::string title_of(const Array& array) {
  ArrayInfo info;
  array.store().describe(info);
  const std::string& path = array.store().path;
  return fmt::format("{}{}{}", path.empty() ? "an array in memory" : printable(path, 1000),
                     info.name.empty() ? "" : ":", printable(info.name));
}

std::string ArrayInfo::to_text() const {
  std::string text = fmt::format("{}{}{}: {} of {}, {}\n  {}", printable(path, 1000),
                                 name.empty() ? "" : ":", printable(name), shape_text(shape),
                                 printable(dtype, 1000), format_size(bytes), format);
  if (!dims.empty()) text += printable(fmt::format(", dims ({})", fmt::join(dims, ", ")), 1000);
  if (!chunks.empty()) text += ", chunks " + shape_text(chunks);
  if (!blocks.empty()) text += ", blocks " + shape_text(blocks);
  text += fmt::format("\n  stored in {}{}{}", format_size(stored_bytes),
                      compression.empty() ? "" : " with ", compression);
  text += stored_bytes > 0 ? fmt::format(": compression ratio {:.2f}\n", ratio_of(*this)) : "\n";
  if (is_scaled(attributes)) {
    text +=
        fmt::format("  It has {} scaling. Reads give raw values, unless you ask to decode them.\n",
                    attributes.contains("scl_slope") ? "NIfTI" : "NetCDF");
  }
  for (const auto& [key, value] : attributes) {
    text += fmt::format("  {} = {}\n", printable(key), printable(shown_attribute(value)));
  }
  return text;
}

std::string ArrayInfo::to_json() const {
  std::string values;
  for (const auto& [key, value] : attributes) {
    values +=
        fmt::format("{}{}:{}", values.empty() ? "" : ",", json_string(key), shown_attribute(value));
  }
  return fmt::format(
      R"({{"path":{},"name":{},"format":{},"shape":{},"dims":{},"dtype":{},"chunks":{},"blocks":{},"compression":{},)"
      R"("bytes":{},"stored_bytes":{},"compression_ratio":{},"scaled":{},"attrs":{{{}}}}})"
      "\n",
      json_string(path), json_string(name), json_string(format), json_list(shape), json_names(dims),
      json_string(dtype), json_list(chunks), json_list(blocks), json_string(compression), bytes,
      stored_bytes, ratio_of(*this), is_scaled(attributes), values);
}

}  // namespace shardsmith
