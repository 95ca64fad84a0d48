#include <fmt/format.h>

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
  return attributes.contains("scale_factor") || attributes.contains("add_offset");
}

}  // namespace

std::string ArrayInfo::to_text() const {
  std::string text = fmt::format("{}{}{}: {} of {}, {}\n  {}", printable(path, 1000),
                                 name.empty() ? "" : ":", printable(name), shape_text(shape),
                                 printable(dtype, 1000), format_size(bytes), format);
  if (!chunks.empty()) text += ", chunks " + shape_text(chunks);
  if (!blocks.empty()) text += ", blocks " + shape_text(blocks);
  text += fmt::format("\n  stored in {}{}{}", format_size(stored_bytes),
                      compression.empty() ? "" : " with ", compression);
  text += stored_bytes > 0 ? fmt::format(": compression ratio {:.2f}\n", ratio_of(*this)) : "\n";
  if (is_scaled(attributes))
    text += "  It has NetCDF scaling. Reads give raw values, without scale_factor or add_offset.\n";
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
      R"({{"path":{},"name":{},"format":{},"shape":{},"dtype":{},"chunks":{},"blocks":{},"compression":{},)"
      R"("bytes":{},"stored_bytes":{},"compression_ratio":{},"scaled":{},"attrs":{{{}}}}})"
      "\n",
      json_string(path), json_string(name), json_string(format), json_list(shape),
      json_string(dtype), json_list(chunks), json_list(blocks), json_string(compression), bytes,
      stored_bytes, ratio_of(*this), is_scaled(attributes), values);
}

}  // namespace shardsmith
