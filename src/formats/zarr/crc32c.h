#pragma once

#include <cstdint>
#include <string_view>

namespace shardsmith::zarr {

/// The CRC with Castagnoli's polynomial.
uint32_t crc32c(std::string_view bytes);

}  // namespace shardsmith::zarr
