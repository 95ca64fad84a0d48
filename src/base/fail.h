#pragma once

#include <fmt/core.h>

#include <utility>

#include "shardsmith/error.h"

namespace shardsmith {

template <typename ErrorType, typename... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw ErrorType(fmt::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace shardsmith
