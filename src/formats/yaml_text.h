#pragma once

#include <string>
#include <string_view>

namespace YAML {  // NOLINT(readability-identifier-naming)
class Node;
}

namespace shardsmith {

/// A mapping or list in block style, with its aliases written out. What was quoted stays quoted,
/// whereas yaml-cpp's emitter turns "1" into a number and "no" into a boolean. Throws DataError
/// past 100 levels or 64 MiB, which a few aliases can reach.
std::string yaml_text(const YAML::Node& node);

/// A string that no reader takes for anything else.
YAML::Node yaml_string(std::string_view text);

}  // namespace shardsmith
