#pragma once

#include <string>

#include "formats/batch_scan.h"
#include "io/reader.h"

namespace shardsmith {

BatchScan scan_ipc_stream(io::Reader input);
BatchScan scan_ipc_file(const BufferPtr& contents, const std::string& name);

}  // namespace shardsmith
