#pragma once

// One function for each parser that we wrote. It takes any bytes and reads what they describe. It
// may throw shardsmith::Error; anything else that goes wrong is a finding.

#include <span>
#include <string_view>

namespace shardsmith::fuzz {

struct Target {
  std::string_view name;
  void (*read)(std::string_view bytes);

  /// Returns whether the bytes were accepted.
  bool run(std::string_view bytes) const;
};

std::span<const Target> targets();

}  // namespace shardsmith::fuzz
