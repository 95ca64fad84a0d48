#pragma once

#include <vector>

#include "formats/hdf5/filters.h"
#include "formats/hdf5/metadata/cursor.h"

namespace shardsmith::hdf5 {

/// IV.A.2.l: the filters, in the order in which they were applied.
std::vector<Filter> read_pipeline(Cursor message);

}  // namespace shardsmith::hdf5
