#pragma once

#include "formats/blosc2/chunk_writer.h"
#include "formats/blosc2/frame.h"

namespace shardsmith {

/// Throws UsageError for what is wrong whatever the array.
void check_layout(const ArrayLayout& layout);

/// A patch counts the last axes, as a crop does, and has all of the others.
Shape whole_patch(Shape patch, const Shape& shape);

/// What the layout leaves open is chosen so that every axis slices fast, or its patches do. HDF5
/// allows no chunk that is larger than its array. Throws UsageError.
blosc::Geometry choose_geometry(const Shape& shape, const Dtype& dtype, const ArrayLayout& layout,
                                bool for_hdf5);

/// The codec is LZ4 where the layout names none.
blosc::Compression compression_of(const ArrayLayout& layout);

}  // namespace shardsmith
