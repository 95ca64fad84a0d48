#pragma once

// Which of a folder's files each kind of pack reads.

#include "dataset/discovery/discovery.h"
#include "pack/inputs.h"

namespace shardsmith {

DiscoveryOptions discovery_for(RecipeKind recipe, const PackOptions& options);

/// What a folder is when it is read as a whole.
InputFile::Kind folder_kind(RecipeKind recipe);

/// If `export cgns` wrote the folder: from each split's name to its table. Otherwise nothing.
std::map<std::string, std::string> exported_tables(const std::string& folder);

}  // namespace shardsmith
