#pragma once

// Classic NetCDF as a container. Its variables are named as those in NetCDF-4's root are: "/t2m".

#include "array/containers.h"

namespace shardsmith {

bool is_netcdf3(const ArrayLocation& place);
std::vector<std::string> netcdf3_names(const ArrayLocation& place);
ArrayStorePtr netcdf3_store(const ArrayLocation& place, const std::optional<std::string>& name);
Attributes netcdf3_attributes(const ArrayLocation& place, const std::string& group);

}  // namespace shardsmith
