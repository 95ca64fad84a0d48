#pragma once

#include <string>

#include "formats/batch_scan.h"

namespace shardsmith {

/// Reads a Parquet file in batches of a few megabytes, checking the page checksums that it has.
BatchScan scan_parquet(const BufferPtr& contents, const std::string& name);

}  // namespace shardsmith
