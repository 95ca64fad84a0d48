#include <algorithm>

#include "formats/attribute.h"
#include "formats/zarr/metadata.h"

namespace shardsmith::zarr {
namespace {

constexpr std::string_view kXarrayDims = "_ARRAY_DIMENSIONS";

Dims names_in(const Document& list, size_t rank) {
  Dims dims;
  if (!list.is_array() || list.size() != rank) return dims;
  for (const Document& name : list) dims.push_back(name.is_string() ? name.get<std::string>() : "");
  return std::ranges::all_of(dims, &std::string::empty) ? Dims() : dims;
}

}  // namespace

Attributes attributes_of(const Node& group) {
  Attributes attributes;
  if (!group.attributes.is_object()) return attributes;
  for (const auto& [key, value] : group.attributes.items())
    Document::to_msgpack(value, attributes[key]);
  return attributes;
}

Attributes attributes_of(const Node& node, const Metadata& array) {
  Attributes attributes = attributes_of(node);
  const auto set_item = [&](const char* key, const std::optional<std::string>& item) {
    if (item) attributes[key] = pack_attribute(TypedValues{array.dtype, {}, *item});
  };
  const Document& dims = member(node.attributes, kXarrayDims);
  if (dims.is_array() && dims.empty()) attributes.erase(std::string(kXarrayDims));
  if (node.version == 3) {
    set_item("_FillValue", item_of_attribute(member(node.attributes, "_FillValue"), array.dtype));
  } else if (dims.is_array() && !member(node.document, "fill_value").is_null()) {
    set_item("_FillValue", array.fill);
  }
  // Strict JSON has only a string for NaN.
  const Document& missing = member(node.attributes, "missing_value");
  if (missing.is_string() && array.dtype.kind == 'f')
    set_item("missing_value", item_of(missing, array.dtype));
  return attributes;
}

Dims dims_of(const Node& node, size_t rank) {
  const Dims own = names_in(member(node.document, "dimension_names"), rank);
  return own.empty() ? names_in(member(node.attributes, kXarrayDims), rank) : own;
}

}  // namespace shardsmith::zarr
