#pragma once

// Zarr's row of the table of containers.

#include "array/containers.h"
#include "shardsmith/detail/netcdf.h"

namespace shardsmith {

bool is_zarr(const ArrayLocation& place);
std::vector<std::string> zarr_names(const ArrayLocation& place);
ArrayStorePtr zarr_store(const ArrayLocation& place, const std::optional<std::string>& name);
Attributes zarr_group_attributes(const ArrayLocation& place, const std::string& group);

/// See read_text_array.
std::optional<TextArray> zarr_texts(const std::string& path, const std::string& name);

}  // namespace shardsmith
