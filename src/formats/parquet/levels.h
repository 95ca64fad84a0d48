#pragma once

// The repetition and definition levels of data pages. All functions throw DataError.

#include <vector>

#include "formats/parquet/page.h"
#include "formats/parquet/page_values.h"
#include "io/file_bytes.h"

namespace parquet {
class ColumnChunkMetaData;
}

namespace shardsmith::pages {

struct DataPage {
  PageHeader header;
  RleDecoder repetitions;
  RleDecoder definitions;
  std::string_view values;
};

/// It lasts until the decompressor's next use.
DataPage open_page(const Leaf& leaf, const PageHeader& header, Decompressor& decompressor);
/// The same without values, which are not expanded if the codec can stop early.
DataPage open_levels(const Leaf& leaf, const PageHeader& header, Decompressor& decompressor);

/// How many rows start in the page.
int64_t count_rows(DataPage page);

/// Where a chunk's pages lie.
io::ByteRange place_of(const parquet::ColumnChunkMetaData& chunk, int64_t file_bytes);

/// Of each row of a chunk whose leaf lies in one list. A list has elements from this definition
/// level on.
std::vector<int32_t> list_lengths(const io::FileBytes& file, const Leaf& leaf, int element_level,
                                  const parquet::ColumnChunkMetaData& chunk, int64_t rows);

}  // namespace shardsmith::pages
