#pragma once

#include "formats/blosc2/chunk_writer.h"
#include "formats/blosc2/frame.h"

namespace shardsmith {

/// Throws UsageError for what is wrong whatever the array.
void check_layout(const ArrayLayout& layout);

/// Throws UsageError if its chunks or blocks have another number of axes than the array.
void check_layout_axes(const ArrayLayout& layout, const Shape& shape);

/// What the layout leaves open is chosen so that every axis slices fast, or its patches do. HDF5
/// allows no chunk that is larger than its array. Throws UsageError.
blosc::Geometry choose_geometry(const Shape& shape, const Dtype& dtype, const ArrayLayout& layout,
                                bool for_hdf5);

/// The codec is LZ4 where the layout names none.
blosc::Compression compression_of(const ArrayLayout& layout);

}  // namespace shardsmith
