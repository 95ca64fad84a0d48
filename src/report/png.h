#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardsmith::report {

/// Each pixel is a position in `palette`, which has three bytes for a colour. The first is clear.
std::string paletted_png(std::string_view pixels, int64_t width, std::string_view palette);

}  // namespace shardsmith::report
