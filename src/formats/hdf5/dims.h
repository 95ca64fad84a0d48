#pragma once

#include <string>

#include "base/shape.h"
#include "formats/hdf5/metadata/object.h"

namespace shardsmith::hdf5 {

/// Where HDF5's own interface for dimensions keeps a label for each axis.
constexpr const char* kLabelsAttribute = "DIMENSION_LABELS";

/// Each axis's NetCDF dimension, or else its label, or else its first dimension scale. `path` is
/// the dataset's, and tells where to look first.
Dims dims_of(const Object& dataset, const std::string& path);

}  // namespace shardsmith::hdf5
