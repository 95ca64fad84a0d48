#pragma once

#include "dataset/dataset_folder.h"
#include "shardsmith/inspect.h"

namespace shardsmith {

DatasetInfo describe(const DatasetFolder& folder, const Manifest& manifest);

}  // namespace shardsmith
