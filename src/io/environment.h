#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

#include "base/text.h"

namespace shardsmith::io {

/// The first of these variables that is set and not empty, or else nothing.
inline std::string environment(std::initializer_list<const char*> names) {
  for (const char* const name : names) {
    if (const char* const value = std::getenv(name); value != nullptr && *value != '\0')
      return value;
  }
  return "";
}

inline bool is_switched_on(std::initializer_list<const char*> names) {
  return is_one_of(ascii_lower(environment(names)), {"1", "on", "yes", "true"});
}

/// The same as environment(), with a leading ~ expanded.
inline std::string path_in_environment(std::initializer_list<const char*> names,
                                       const std::string& otherwise) {
  std::string path = environment(names);
  if (path.empty()) path = otherwise;
  return path.starts_with("~/") ? environment({"HOME"}) + path.substr(1) : path;
}

}  // namespace shardsmith::io
