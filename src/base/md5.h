#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace shardsmith {

using Md5 = std::array<uint8_t, 16>;

/// One message, without SIMD.
Md5 md5(std::string_view message);

/// Many messages at once, one in each lane of the widest SIMD that this processor has.
std::vector<Md5> md5_many(std::span<const std::string_view> messages);

}  // namespace shardsmith
