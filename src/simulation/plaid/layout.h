// The ways in which PLAID lays a dataset out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace YAML {  // NOLINT(readability-identifier-naming)
class Node;
}

namespace shardsmith::plaid {

struct Layout {
  enum class Kind : uint8_t { kNone, kCgns, kHfDatasets, kLegacy };

  Kind kind = Kind::kNone;
  /// The folder of the splits, or in the older layout of the samples.
  std::string samples;
  std::vector<std::string> splits;
};

/// Throws DataError for a back end that cannot be read.
Layout find_layout(const std::string& folder);

/// Of a file that holds a mapping, or nothing at all. Throws DataError.
YAML::Node read_mapping(const std::string& path);

}  // namespace shardsmith::plaid
