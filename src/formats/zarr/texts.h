#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/zarr/hierarchy.h"

namespace shardsmith::zarr {

struct TextValues {
  Shape shape;
  /// In C order.
  std::vector<std::string> texts;
};

/// All of an array of strings of varying length, such as xarray's labels. Nothing for any other
/// array. Throws as reading an array does.
std::optional<TextValues> read_texts(Node node);

}  // namespace shardsmith::zarr
