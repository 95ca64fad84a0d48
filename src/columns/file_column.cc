#include "columns/file_column.h"

#include <arrow/type_traits.h>

#include <algorithm>

#include "base/text.h"
#include "columns/cells.h"

namespace shardsmith {
namespace {

int field_index(const arrow::DataType& type, const std::string& name) {
  return static_cast<const arrow::StructType&>(type).GetFieldIndex(name);
}

}  // namespace

bool holds_bytes(const arrow::DataType& type) {
  return arrow::is_binary(type.id()) ||
         (type.id() == arrow::Type::STRUCT && field_index(type, "bytes") >= 0);
}

bool holds_paths(const arrow::DataType& type) {
  return arrow::is_string(type.id()) || type.id() == arrow::Type::NA;
}

bool is_mask_name(std::string_view column) {
  const std::string name = ascii_lower(column);
  return std::ranges::any_of(runs_of_letters(name), [](std::string_view word) {
    return is_mask_word(word) || is_one_of(word, {"depth", "disparity", "instance", "instances"});
  });
}

bool is_mask_word(std::string_view word) {
  return is_one_of(word,
                   {"mask", "masks", "seg", "segm", "segmap", "semseg", "segmentation", "semantic",
                    "panoptic", "label", "labels", "labelids", "annotation", "trimap", "matte"});
}

std::optional<std::string_view> part_at(const arrow::ArrayData& column, int64_t row,
                                        const std::string& part) {
  if (!is_valid(column, row)) return std::nullopt;
  if (column.type->id() != arrow::Type::STRUCT) {
    const bool wanted = part == "path" ? holds_paths(*column.type) : holds_bytes(*column.type);
    return wanted ? std::optional(bytes_at(column, row)) : std::nullopt;
  }
  const int index = field_index(*column.type, part);
  return index < 0 ? std::nullopt : part_at(*column.child_data[index], column.offset + row, part);
}

}  // namespace shardsmith
