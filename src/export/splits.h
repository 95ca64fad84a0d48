#pragma once

#include <string>
#include <vector>

#include "shardsmith/exports.h"
#include "shardsmith/inspect.h"

namespace shardsmith {

inline std::vector<std::string> splits_to_export(const DatasetInfo& found,
                                                 const ExportOptions& options) {
  if (options.split) return {*options.split};
  std::vector<std::string> names;
  names.reserve(found.splits.size());
  for (const auto& [name, counts] : found.splits) names.push_back(name);
  return names;
}

}  // namespace shardsmith
