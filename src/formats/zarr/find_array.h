#pragma once

#include <optional>
#include <string>

#include "formats/zarr/metadata.h"

namespace shardsmith::zarr {

struct NamedArray {
  Node node;
  /// Such as "/a/b". Empty if the store is the array.
  std::string name;
};

/// Throws DataError if the folder is no Zarr store.
Node root_at(const std::string& folder);

/// The array of this name. A group stands for its only array or, if it is an image of OME-Zarr, for
/// its finest level. Throws UsageError if that picks none.
NamedArray find_array(const std::string& folder, const std::optional<std::string>& name);

/// The axes that the image around a level of OME-Zarr names, if there is one.
Dims dims_of_image(const Node& level, size_t rank);

}  // namespace shardsmith::zarr
