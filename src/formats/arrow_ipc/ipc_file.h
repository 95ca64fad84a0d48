#pragma once

#include <string_view>

#include "formats/shard_file.h"

namespace shardsmith {

/// The footer's metadata lists each batch's rows under this key, in decimal with commas between.
constexpr std::string_view kBatchRowsKey = "shardsmith:batch_rows";

/// The file or the stream format. Without the list of rows, it reads each batch's header.
std::unique_ptr<ShardFile> open_ipc(BufferPtr contents);

/// The file format, uncompressed.
std::unique_ptr<ShardFileWriter> ipc_writer(io::OutputFile file, const SchemaPtr& schema);

}  // namespace shardsmith
