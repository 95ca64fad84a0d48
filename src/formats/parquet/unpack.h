#pragma once

#include <cstdint>

namespace shardsmith::pages {

/// Unpacks groups of eight values of `width` bits, from 0 to 32, lowest bits first. It may read up
/// to eight bytes past the last group. RleDecoder::peek is the plain version.
void unpack_groups(const char* from, int64_t width, int64_t groups, uint32_t* to);

}  // namespace shardsmith::pages
