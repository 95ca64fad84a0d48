#pragma once

#include "formats/blosc2/frame.h"

namespace shardsmith {

/// As choose_geometry, for Zarr: its chunks are shards, which its blocks divide. Throws UsageError.
blosc::Geometry choose_shards(const Shape& shape, const Dtype& dtype, const ArrayLayout& layout);

}  // namespace shardsmith
