#pragma once

#include <cerrno>
#include <string_view>
#include <system_error>

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith::io {

[[noreturn]] inline void fail_system(std::string_view action, std::string_view path,
                                     int code = errno) {
  const std::string message = fmt::format("cannot {} {}: {}", action, printable(path, 1000),
                                          std::generic_category().message(code));
  if (code == ENOENT) throw NotFoundError(message);
  throw StorageError(message);
}

}  // namespace shardsmith::io
