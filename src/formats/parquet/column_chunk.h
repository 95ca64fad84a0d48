#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/cache.h"
#include "base/row_index.h"
#include "formats/parquet/levels.h"
#include "formats/shard_file.h"

namespace shardsmith::pages {

Leaf describe(const parquet::ColumnDescriptor* column);

/// One leaf column of one row group: its dictionary, and which page starts each row. That comes
/// from the file's offset index if it has one. Otherwise it comes from the page headers or, for
/// lists, from counting the repetition levels. Thread-safe; throws DataError.
class ColumnChunk {
 public:
  /// The leaf's descriptor must outlive it.
  ColumnChunk(const io::FileBytes& file, const Leaf& leaf,
              const parquet::ColumnChunkMetaData& metadata, int64_t rows);

  int64_t memory() const;
  const RowIndex& pages() const { return pages_; }
  /// About the bytes of a decoded row, and those that reaching a page costs.
  double row_bytes() const { return row_bytes_; }
  int64_t page_cost() const { return page_cost_; }

  /// About the bytes of these rows once decoded, whatever their encoding. Rows of an object whose
  /// pages have not been fetched are taken to be alike.
  double weigh(RowRange range) const;

  /// These name the parts of a mapped file that the constructor reads, and that some rows lie in.
  static void add_index(const io::FileBytes& file, const parquet::ColumnChunkMetaData& metadata,
                        io::MappedReads& reads);
  void add_pages(RowRange range, io::MappedReads& reads) const;

  /// For a leaf of integers in one list, in a mapped file. Null unless a page is cheap to reach.
  static std::unique_ptr<ListReader> list_reader(std::shared_ptr<const ColumnChunk> chunk,
                                                 bool is_signed);

  /// The ranges must ascend.
  LeafRows read(std::span<const RowRange> ranges) const;

 private:
  class Cursor;
  class Lists;

  std::string_view bytes_from(int64_t offset) const;
  std::map<size_t, BufferPtr> fetch_pages(std::span<const RowRange> ranges) const;
  std::shared_ptr<const std::vector<int64_t>> marks_of(size_t page) const;
  void warm(int64_t row) const;
  void load_dictionary(const PageHeader& header);
  std::vector<int64_t> scan_pages(int64_t offset, int64_t levels);

  io::FileBytes file_;
  /// The bytes that are at hand, from this offset on: all of a map, and of an object the dictionary
  /// or, without a page index, the whole chunk.
  BufferPtr held_;
  int64_t held_offset_ = 0;
  bool fetches_pages_ = false;
  Leaf leaf_;
  arrow::Compression::type codec_;
  std::optional<Dictionary> dictionary_;
  int64_t usual_entry_ = 0;
  int64_t longest_entry_ = 0;
  CacheShare marks_;
  /// Where each data page starts, and lastly where the last ends.
  std::vector<int64_t> offsets_;
  /// For each page, how many rows start before it.
  RowIndex pages_;
  bool rows_span_pages_ = false;
  /// Whether a page has been read, and so has passed its checksum.
  mutable std::vector<std::atomic<bool>> seen_;
  double row_bytes_;
  int64_t page_cost_;
};

}  // namespace shardsmith::pages
