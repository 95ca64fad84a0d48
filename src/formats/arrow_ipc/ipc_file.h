#pragma once

#include <string_view>

#include "formats/shard_file.h"

namespace arrow::ipc {
struct IpcReadOptions;
}

namespace shardsmith {

/// The footer's metadata lists each batch's rows under this key, in decimal with commas between.
constexpr std::string_view kBatchRowsKey = "shardsmith:batch_rows";

/// The file or the stream format. Without the list of rows, it reads each batch's header.
std::unique_ptr<ShardFile> open_ipc(BufferPtr contents);
/// Fetches ranges. `tail` is some of the last bytes of a file, or null for a stream, of which it
/// reads every message's header in turn.
std::unique_ptr<ShardFile> open_remote_ipc(io::FileBytes file, BufferPtr tail);

arrow::ipc::IpcReadOptions ipc_read_options(int64_t file_bytes);

/// What the two share. The first is empty unless the footer is one of ours.
std::vector<int64_t> listed_batch_rows(const arrow::KeyValueMetadata* footer);
RowIndex index_of_counts(std::span<const int64_t> counts);
/// A column's share of a batch that can only be decoded whole.
GroupCost whole_batch_cost(int64_t file_bytes, const ShardFile& file);
std::vector<DataPtr> gather_ranges(const DataPtr& array, std::span<const RowRange> ranges);
/// Also checks that the buffers are large enough.
void check_all_dictionaries(const arrow::RecordBatch& batch);

/// The file format, uncompressed.
std::unique_ptr<ShardFileWriter> ipc_writer(io::OutputFile file, const SchemaPtr& schema);

}  // namespace shardsmith
