#pragma once

#include <cstdint>
#include <string>

namespace shardsmith::tokenizer {

constexpr int64_t kLargestFile = 1 << 30;

/// The tokenizer's file in a model's folder, or else the path itself. Throws NotFoundError.
std::string file_at(const std::string& path);

}  // namespace shardsmith::tokenizer
