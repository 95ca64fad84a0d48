#pragma once

#include "io/storage.h"

namespace shardsmith::io {

inline bool is_url(std::string_view path) { return capabilities(path).is_remote; }

}  // namespace shardsmith::io
