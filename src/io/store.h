#pragma once

#include "io/folder.h"

namespace shardsmith::io::store {

/// Requests wait on the network rather than on a core.
constexpr int kRequestsAtOnce = 128;

}  // namespace shardsmith::io::store
