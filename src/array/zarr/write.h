#pragma once

#include <string>

#include "formats/blosc2/frame.h"

namespace shardsmith {

/// Whether write_array makes this path a Zarr store.
bool names_zarr_store(const std::string& path);

/// As check_array_target. The geometry's chunks are the shards, and its blocks their chunks.
blosc::Geometry check_zarr_target(const std::string& path, const Array::Description& description,
                                  const WriteArrayOptions& options);

void write_zarr(const std::string& path, const Array& array, const WriteArrayOptions& options);

}  // namespace shardsmith
