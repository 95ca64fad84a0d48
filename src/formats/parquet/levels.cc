#include "formats/parquet/levels.h"

#include <parquet/metadata.h>

#include <bit>

#include "base/heartbeat.h"
#include "io/read_ahead.h"

namespace shardsmith::pages {
namespace {

// The levels of a few thousand lists.
constexpr int64_t kUsualLevelBytes = 16 << 10;

RleDecoder levels_in(std::string_view bytes, int most) {
  return most == 0 ? RleDecoder::zeros()
                   : RleDecoder(bytes, std::bit_width(static_cast<unsigned>(most)));
}

RleDecoder take_levels(std::string_view& bytes, int most, int encoding) {
  if (most > 0 && encoding != parquet::Encoding::RLE) {
    throw DataError(
        "its levels have the obsolete BIT_PACKED encoding; `shardsmith pack table` converts it");
  }
  return levels_in(most > 0 ? take_prefixed(bytes) : "", most);
}

DataPage split_page(const Leaf& leaf, const PageHeader& header, std::string_view bytes) {
  DataPage page{.header = header, .values = bytes};
  if (header.kind == PageHeader::kDataV1) {
    page.repetitions = take_levels(page.values, leaf.max_repetition, header.repetition_encoding);
    page.definitions = take_levels(page.values, leaf.max_definition, header.definition_encoding);
  } else {
    page.repetitions =
        levels_in(take_bytes(page.values, header.repetition_bytes), leaf.max_repetition);
    page.definitions =
        levels_in(take_bytes(page.values, header.definition_bytes), leaf.max_definition);
  }
  return page;
}

// How far the levels of a version 1 page reach, as far as its first bytes tell.
size_t end_of_levels(const Leaf& leaf, std::string_view start) {
  size_t end = 0;
  for (const int most : {leaf.max_repetition, leaf.max_definition}) {
    uint32_t length = 0;
    if (most == 0) continue;
    if (end + sizeof length > start.size()) return end + kUsualLevelBytes;
    std::memcpy(&length, &start[end], sizeof length);
    end += sizeof length + length;
  }
  return end;
}

void append_lengths(DataPage page, uint32_t element_level, size_t most_rows,
                    std::vector<int32_t>& lengths) {
  for (int64_t left = page.header.values; left > 0;) {
    auto [repetition, count] = page.repetitions.peek();
    count = std::min(count, left);
    if (repetition == 0) {
      const auto [definition, alike] = page.definitions.peek();
      count = std::min(count, alike);
      if (lengths.size() + count > most_rows) fail_page();
      lengths.insert(lengths.end(), count, definition >= element_level ? 1 : 0);
    } else {
      if (lengths.empty()) fail_page();
      lengths.back() = static_cast<int32_t>(std::min<int64_t>(lengths.back() + count, INT32_MAX));
    }
    page.repetitions.skip(count);
    page.definitions.skip(count);
    left -= count;
  }
}

}  // namespace

DataPage open_page(const Leaf& leaf, const PageHeader& header, Decompressor& decompressor) {
  if (header.kind == PageHeader::kDataV1) {
    return split_page(leaf, header, decompressor.expand(header.body, header.uncompressed_bytes));
  }
  DataPage page = split_page(leaf, header, header.body);
  const int64_t value_bytes =
      int64_t{header.uncompressed_bytes} - header.repetition_bytes - header.definition_bytes;
  if (header.compressed) page.values = decompressor.expand(page.values, value_bytes);
  return page;
}

DataPage open_levels(const Leaf& leaf, const PageHeader& header, Decompressor& decompressor) {
  if (header.kind != PageHeader::kDataV1) return split_page(leaf, header, header.body);
  std::string_view start;
  for (size_t wanted = kUsualLevelBytes;
       start.size() < wanted && std::ssize(start) < header.uncompressed_bytes;
       wanted = end_of_levels(leaf, start)) {
    start = decompressor.expand_start(header.body, header.uncompressed_bytes, wanted);
    if (start.data() == header.body.data()) break;
  }
  return split_page(leaf, header, start);
}

int64_t count_rows(DataPage page) {
  int64_t rows = 0;
  for (int64_t left = page.header.values; left > 0;) {
    const auto [value, available] = page.repetitions.peek();
    const int64_t count = std::min(available, left);
    if (value == 0) rows += count;
    page.repetitions.skip(count);
    left -= count;
  }
  return rows;
}

io::ByteRange place_of(const parquet::ColumnChunkMetaData& chunk, int64_t file_bytes) {
  // Some writers state no dictionary offset, or a zero one, and start the data with the dictionary.
  int64_t offset = chunk.data_page_offset();
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0)
    offset = std::min(offset, chunk.dictionary_page_offset());
  // Old writers left a dictionary's header out of the size.
  const int64_t most = std::min(chunk.total_compressed_size(), file_bytes) + 100;
  return {offset, std::min(most, file_bytes - std::max<int64_t>(offset, 0))};
}

std::vector<int32_t> list_lengths(const io::FileBytes& file, const Leaf& leaf, int element_level,
                                  const parquet::ColumnChunkMetaData& chunk, int64_t rows) {
  if (!chunk.file_path().empty()) throw DataError("its columns lie in other files");
  const auto [offset, length] = place_of(chunk, file.size());
  const BufferPtr held = file.read(offset, length);
  std::string_view bytes(*held);
  Decompressor decompressor(chunk.compression());
  std::vector<int32_t> lengths;
  bool is_far = true;
  for (int64_t levels = chunk.num_values(); levels > 0; heartbeat()) {
    // zstd gives nothing before it has a whole block.
    const bool is_zstd = chunk.compression() == arrow::Compression::ZSTD;
    const int64_t head = is_zstd ? 132 << 10 : 2 * kUsualLevelBytes;
    io::read_ahead(is_far && file.mapped() ? 1 : 0,
                   [&](io::MappedReads& reads) { reads.add(bytes, 0, head); });
    const PageHeader header = take_page(bytes);
    is_far = std::ssize(header.body) > head;
    if (!header.has_data()) continue;
    append_lengths(open_levels(leaf, header, decompressor), element_level, rows, lengths);
    levels -= header.values;
  }
  if (std::ssize(lengths) != rows) throw DataError("a column has other rows than its row group");
  return lengths;
}

}  // namespace shardsmith::pages
