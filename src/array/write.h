#pragma once

#include <string>

#include "formats/blosc2/frame.h"

namespace shardsmith {

/// Throws what write_array would for this path, these options and such an array, as far as that can
/// be known without its values. Returns the layout that it would choose.
blosc::Geometry check_array_target(const std::string& path, const Array::Description& description,
                                   const WriteArrayOptions& options);

}  // namespace shardsmith
