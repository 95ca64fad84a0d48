#pragma once

#include "formats/shard_file.h"

namespace shardsmith {

/// Reads the footer, and any INT96 column. A take then decodes only the pages that hold its rows.
/// `tail` is some of the file's last bytes.
std::unique_ptr<ShardFile> open_parquet(const io::FileBytes& file, const BufferPtr& tail);

/// Writes for random access: small pages with checksums and an offset index, and for each column
/// the encoding that is quickest to read among those that are nearly as small as the usual one.
std::unique_ptr<ShardFileWriter> parquet_writer(io::OutputFile file, const SchemaPtr& schema,
                                                int threads);

}  // namespace shardsmith
