#pragma once

#include <cstdint>
#include <string_view>

namespace shardsmith::hdf5 {

/// Bob Jenkins's hash, with which HDF5 checks its newer structures and indexes names.
uint32_t lookup3(std::string_view bytes);

}  // namespace shardsmith::hdf5
