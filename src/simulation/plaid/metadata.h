// What a PLAID dataset says of itself: infos.yaml and the problem definitions. Ours keeps the texts
// of these files in its schema's metadata, under a key for each PLAID dataset that it came from.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/warnings.h"

namespace arrow {
class KeyValueMetadata;
}

namespace shardsmith::plaid {

constexpr const char* kInfos = "infos.yaml";

using MetadataPtr = std::shared_ptr<const arrow::KeyValueMetadata>;
/// Contents by path.
using Files = std::map<std::string, std::string>;

/// Null if the folder says nothing that its samples do not. Throws DataError.
MetadataPtr read_metadata(const std::string& folder, Warnings& warnings);

/// For each split, its samples' ids in order.
using SampleIds = std::map<std::string, std::vector<std::string>>;

/// The files for an export of these samples. An owner or license of "unknown" gives way to the
/// recorded one. Problem definitions are renumbered by the ids. Throws DataError.
Files metadata_files(const MetadataPtr& metadata, const SampleIds& ids, const std::string& owner,
                     const std::string& license, Warnings& warnings);

/// The part of that which adds the problem definitions of each PLAID dataset, in the order of
/// packing.
void add_definitions(const std::vector<Files>& origins, const SampleIds& ids, Files& files,
                     Warnings& warnings);

}  // namespace shardsmith::plaid
