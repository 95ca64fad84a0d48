#pragma once

#include "base/json.h"
#include "shardsmith/inspect.h"

namespace shardsmith {

inline Json json_of(const NodeType& type) {
  return {{"label", type.label}, {"dtype", type.dtype}, {"rank", type.rank}, {"first", type.first}};
}

}  // namespace shardsmith
