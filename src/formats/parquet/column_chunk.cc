#include "formats/parquet/column_chunk.h"

#include <libdeflate.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/schema.h>

#include <ranges>

#include "base/heartbeat.h"

namespace shardsmith::pages {
namespace {

constexpr int64_t kMarkBytes = 64 << 10;

void verify(const PageHeader& page) {
  if (page.crc && *page.crc != libdeflate_crc32(0, page.body.data(), page.body.size())) {
    throw DataError("a page fails its checksum");
  }
}

}  // namespace

Leaf describe(const parquet::ColumnDescriptor* column) {
  const parquet::Type::type type = column->physical_type();
  int width = parquet::GetTypeByteSize(type);
  if (type == parquet::Type::BYTE_ARRAY) width = 0;
  if (type == parquet::Type::FIXED_LEN_BYTE_ARRAY) width = column->type_length();
  return {column, column->max_repetition_level(), column->max_definition_level(), width,
          type == parquet::Type::BOOLEAN};
}

// Moves forwards through the levels of a chunk, a run of equal ones at a time.
class ColumnChunk::Cursor {
 public:
  Cursor(const ColumnChunk& chunk, std::map<size_t, BufferPtr> fetched)
      : chunk_(chunk), fetched_(std::move(fetched)), decompressor_(chunk.codec_) {}

  void read(const RowRange& range, LeafRows& rows) {
    const size_t number = chunk_.pages_.find(range.begin);
    if (number != number_) open(number);
    advance(range.begin, nullptr);
    advance(range.end, &rows);
  }

  // Adds just the part's values, unless its list has another length or a null. The row lies in one
  // page.
  bool read_part(const ListPart& part, LeafRows& rows) {
    const size_t number = chunk_.pages_.find(part.row);
    if (number != number_ || part.row < started_) open(number);
    advance(part.row, nullptr);
    const int64_t first = next_value_;
    const int64_t levels = levels_left_;
    advance_in_page(part.row + 1, nullptr);
    if (next_value_ - first != part.list_length || levels - levels_left_ != part.list_length) {
      return false;
    }
    values().read(first + part.start, part.length, rows);
    return true;
  }

 private:
  PageValues& values() {
    if (values_) return *values_;
    return values_.emplace(chunk_.leaf_, page_.header.encoding, page_.values, page_.header.values,
                           chunk_.dictionary_ ? &*chunk_.dictionary_ : nullptr);
  }

  void open(size_t number) {
    if (chunk_.fetches_pages_ && !fetched_.contains(number)) fail_page();
    std::string_view bytes = chunk_.fetches_pages_ ? std::string_view(*fetched_[number])
                                                   : chunk_.bytes_from(chunk_.offsets_[number]);
    const PageHeader header = take_page(bytes);
    if (!header.has_data()) fail_page();
    if (chunk_.fetches_pages_ || !chunk_.seen_[number].load(std::memory_order_relaxed)) {
      verify(header);
      chunk_.seen_[number].store(true, std::memory_order_relaxed);
    }
    values_.reset();
    page_ = open_page(chunk_.leaf_, header, decompressor_);
    number_ = number;
    levels_left_ = header.values;
    started_ = chunk_.pages_.start(number);
    next_value_ = 0;
  }

  // Goes on to just before the first level of row `goal`, keeping what it passes if asked.
  void advance(int64_t goal, LeafRows* rows) {
    while (!advance_in_page(goal, rows)) {
      if (started_ != chunk_.pages_.start(number_ + 1)) {
        throw DataError("a page has other rows than are listed");
      }
      if (started_ == goal && (!chunk_.rows_span_pages_ || number_ + 1 == chunk_.pages_.parts())) {
        return;
      }
      open(number_ + 1);
    }
  }

  // Returns false if the page ends first.
  bool advance_in_page(int64_t goal, LeafRows* rows) {
    const Leaf& leaf = chunk_.leaf_;
    const int64_t first_value = next_value_;
    while (levels_left_ > 0) {
      const RleDecoder::Repeat repetition = page_.repetitions.peek();
      const bool starts_rows = repetition.value == 0;
      if (starts_rows && started_ == goal) break;
      const RleDecoder::Repeat definition = page_.definitions.peek();
      const LevelRun run{static_cast<int>(repetition.value), static_cast<int>(definition.value),
                         std::min({repetition.count, definition.count, levels_left_,
                                   starts_rows ? goal - started_ : INT64_MAX})};
      if (run.repetition > leaf.max_repetition || run.definition > leaf.max_definition) fail_page();
      page_.repetitions.skip(run.count);
      page_.definitions.skip(run.count);
      levels_left_ -= run.count;
      if (starts_rows) started_ += run.count;
      if (run.definition == leaf.max_definition) next_value_ += run.count;
      if (rows != nullptr) rows->add_levels(run);
    }
    if (rows != nullptr && next_value_ > first_value) {
      values().read(first_value, next_value_ - first_value, *rows);
    }
    return levels_left_ > 0;
  }

  const ColumnChunk& chunk_;
  std::map<size_t, BufferPtr> fetched_;
  Decompressor decompressor_;
  size_t number_ = SIZE_MAX;
  DataPage page_;
  std::optional<PageValues> values_;
  int64_t levels_left_ = 0;
  /// How many rows of the chunk have started, and how many values of the page have passed.
  int64_t started_ = 0;
  int64_t next_value_ = 0;
};

ColumnChunk::ColumnChunk(const io::FileBytes& file, const Leaf& leaf,
                         const parquet::ColumnChunkMetaData& metadata, int64_t rows)
    : file_(file), held_(file.mapped()), leaf_(leaf), codec_(metadata.compression()) {
  if (!metadata.file_path().empty()) throw DataError("its columns lie in other files");
  const auto [offset, whole] = place_of(metadata, file.size());

  std::vector<int64_t> starts;
  if (const auto location = metadata.GetOffsetIndexLocation()) {
    const BufferPtr bytes = file.read(location->offset, location->length);
    const auto index = parquet::OffsetIndex::Make(bytes->data(), bytes->size(),
                                                  parquet::default_reader_properties());
    int64_t end = 0;
    for (const parquet::PageLocation& page : index->page_locations()) {
      if (page.offset < 0 || page.compressed_page_size < 0 ||
          page.offset > file.size() - page.compressed_page_size) {
        throw DataError("an offset points outside the file");
      }
      end = page.offset + page.compressed_page_size;
      offsets_.push_back(page.offset);
      starts.push_back(page.first_row_index);
    }
    offsets_.push_back(end);
    starts.push_back(rows);
  }
  if (!held_) {
    fetches_pages_ = !starts.empty();
    held_offset_ = offset;
    held_ = file.read(offset, fetches_pages_ ? offsets_[0] - std::max<int64_t>(offset, 0) : whole);
  }
  if (std::string_view bytes = bytes_from(offset); !fetches_pages_ || !bytes.empty()) {
    if (const PageHeader first = take_page(bytes); first.kind == PageHeader::kDictionary)
      load_dictionary(first);
  }
  if (starts.empty()) starts = scan_pages(offset, metadata.num_values());
  if (starts.back() != rows) throw DataError("a column has other rows than its row group");
  pages_ = RowIndex(std::move(starts));
  seen_ = std::vector<std::atomic<bool>>(pages_.parts());

  // These only guide how work is cut, so a false footer is merely kept within reason.
  const double plain_bytes =
      std::clamp(static_cast<double>(metadata.total_uncompressed_size()), 0.0, 1e12);
  const double levels = std::clamp(static_cast<double>(metadata.num_values()), 0.0, 1e12);
  row_bytes_ = std::max(plain_bytes, levels * leaf.width) / static_cast<double>(rows);
  const bool decodes_whole_pages =
      codec_ != arrow::Compression::UNCOMPRESSED || (leaf.width == 0 && !dictionary_);
  page_cost_ = decodes_whole_pages ? static_cast<int64_t>(plain_bytes) / std::ssize(seen_) : 0;
}

std::string_view ColumnChunk::bytes_from(int64_t offset) const {
  if (offset < held_offset_ || offset - held_offset_ > held_->size()) {
    throw DataError("an offset points outside the file");
  }
  return std::string_view(*held_).substr(offset - held_offset_);
}

void ColumnChunk::load_dictionary(const PageHeader& header) {
  verify(header);
  Decompressor decompressor(codec_);
  const std::string_view plain = decompressor.expand(header.body, header.uncompressed_bytes);
  dictionary_.emplace(leaf_, plain, header.values, decompressor.release());
  if (leaf_.width == 0) usual_entry_ = std::ssize(plain) / std::max(header.values, 1);
  for (const std::string_view entry : dictionary_->byte_arrays)
    longest_entry_ = std::max(longest_entry_, std::ssize(entry));
}

std::vector<int64_t> ColumnChunk::scan_pages(int64_t offset, int64_t levels) {
  // Old writers let rows span version 2 pages too, and counted their rows loosely. Their levels are
  // not compressed, so counting them is cheap.
  rows_span_pages_ = leaf_.max_repetition > 0;
  Decompressor decompressor(codec_);
  std::vector<int64_t> starts = {0};
  std::string_view bytes = bytes_from(offset);
  const auto offset_of = [&](std::string_view rest) {
    return held_offset_ + (rest.data() - held_->data_as<char>());
  };
  while (levels > 0) {
    const int64_t at = offset_of(bytes);
    const PageHeader header = take_page(bytes);
    if (!header.has_data()) continue;
    const int64_t rows =
        rows_span_pages_ ? count_rows(open_levels(leaf_, header, decompressor)) : header.values;
    offsets_.push_back(at);
    starts.push_back(starts.back() + rows);
    levels -= header.values;
  }
  offsets_.push_back(offset_of(bytes));
  return starts;
}

int64_t ColumnChunk::memory() const {
  const int64_t index = 400 + (std::ssize(offsets_) * 24) + (file_.mapped() ? 0 : held_->size());
  if (!dictionary_) return index;
  return index + (std::ssize(dictionary_->byte_arrays) * 24) +
         (dictionary_->owner ? dictionary_->owner->size() : 0);
}

// For each kMarkBytes that the page's rows decode to, the row in which they end.
std::shared_ptr<const std::vector<int64_t>> ColumnChunk::marks_of(size_t page) const {
  const auto key = static_cast<int64_t>(page);
  if (auto known = marks_.find<std::vector<int64_t>>(key)) return known;
  const auto marks = std::make_shared<std::vector<int64_t>>();
  Cursor cursor(*this, {});
  LeafRows one;
  for (int64_t row = pages_.start(page), bytes = 0; row < pages_.start(page + 1); ++row) {
    cursor.read({row, row + 1}, one);
    for (const LevelRun& run : one.levels) bytes += run.count * std::max(leaf_.width, 4);
    if (leaf_.width == 0) bytes += one.values.size();
    if (bytes >= kMarkBytes) heartbeat();
    for (; bytes >= kMarkBytes; bytes -= kMarkBytes) marks->push_back(row);
    one.levels.clear();
    one.ends.clear();
    one.values.drop(one.values.size());
  }
  marks_.put(key, marks, 8 * std::ssize(*marks));
  return marks;
}

// A page's header tells enough, unless its values may decode to far more than it holds, and
// unevenly. Only such a page is decoded, a row at a time.
double ColumnChunk::weigh(RowRange range) const {
  const bool is_flat = leaf_.max_repetition == 0;
  if (fetches_pages_ || (is_flat && leaf_.width > 0)) {
    return (row_bytes_ + static_cast<double>(usual_entry_)) *
           static_cast<double>(range.end - range.begin);
  }
  double bytes = 0;
  for (size_t page = pages_.find(range.begin); pages_.start(page) < range.end; ++page) {
    std::string_view rest = bytes_from(offsets_[page]);
    const PageHeader header = take_page(rest);
    const int64_t stored = header.uncompressed_bytes;
    int64_t usual = leaf_.width;
    int64_t longest = leaf_.width;
    if (leaf_.width == 0 && header.encoding == parquet::Encoding::DELTA_BYTE_ARRAY) {
      longest = stored;
    } else if (leaf_.width == 0 && (header.encoding == parquet::Encoding::RLE_DICTIONARY ||
                                    header.encoding == parquet::Encoding::PLAIN_DICTIONARY)) {
      usual = usual_entry_;
      longest = longest_entry_;
    }
    const int64_t begin = std::max(range.begin, pages_.start(page));
    const int64_t end = std::min(range.end, pages_.start(page + 1));
    const int64_t rows = pages_.start(page + 1) - pages_.start(page);
    if (rows <= 1 || (is_flat && longest <= 4 * usual) ||
        header.values * std::max<int64_t>(longest, 4) <= std::max<int64_t>(4 << 20, 16 * stored)) {
      const double share =
          rows == 0 ? 1 : static_cast<double>(end - begin) / static_cast<double>(rows);
      bytes += share * static_cast<double>(stored + (header.values * std::max<int64_t>(usual, 4)));
    } else {
      const auto marks = marks_of(page);
      bytes += static_cast<double>(kMarkBytes * (std::ranges::lower_bound(*marks, end) -
                                                 std::ranges::lower_bound(*marks, begin)));
    }
  }
  return bytes;
}

void ColumnChunk::add_index(const io::FileBytes& file, const parquet::ColumnChunkMetaData& metadata,
                            io::MappedReads& reads) {
  constexpr int64_t kFewPagesBytes = 4 << 20;
  const std::string_view bytes(*file.mapped());
  const auto [offset, whole] = place_of(metadata, file.size());
  if (offset < 0) return;
  const auto location = metadata.GetOffsetIndexLocation();
  if (location) reads.add(bytes, location->offset, location->length);
  // The first page's header is read too, in case it is a dictionary.
  const int64_t dictionary = std::min(metadata.data_page_offset(), file.size()) - offset;
  reads.add(bytes, offset, !location && whole <= kFewPagesBytes ? whole : dictionary + 64);
}

void ColumnChunk::add_pages(RowRange range, io::MappedReads& reads) const {
  const int64_t begin = offsets_[pages_.find(range.begin)];
  reads.add(std::string_view(*held_), begin, offsets_[pages_.find(range.end - 1) + 1] - begin);
}

class ColumnChunk::Lists : public ListReader {
 public:
  Lists(std::shared_ptr<const ColumnChunk> chunk, bool is_signed)
      : chunk_(std::move(chunk)), cursor_(*chunk_, {}), is_signed_(is_signed) {}

  void add_pages(int64_t row, io::MappedReads& reads) const override {
    chunk_->add_pages({row, row + 1}, reads);
  }

  Integers read(const ListPart& part) override {
    rows_.values.drop(rows_.values.size());
    if (!cursor_.read_part(part, rows_)) return {};
    return {rows_.values.view().data(), chunk_->leaf_.width, is_signed_};
  }

 private:
  std::shared_ptr<const ColumnChunk> chunk_;
  Cursor cursor_;
  bool is_signed_;
  LeafRows rows_;
};

std::unique_ptr<ListReader> ColumnChunk::list_reader(std::shared_ptr<const ColumnChunk> chunk,
                                                     bool is_signed) {
  if (chunk->fetches_pages_ || chunk->rows_span_pages_ || chunk->page_cost_ > kLargePageBytes) {
    return nullptr;
  }
  return std::make_unique<Lists>(std::move(chunk), is_signed);
}

// Brings a row's page header into the processor's cache, and the place where its value is likely.
void ColumnChunk::warm(int64_t row) const {
  const size_t page = pages_.find(row);
  const int64_t bytes = std::max<int64_t>(offsets_[page + 1] - offsets_[page], 0);
  const int64_t after =
      (pages_.start(page + 1) - row) * static_cast<int64_t>(std::min(row_bytes_, 1e6));
  const char* const start = held_->data_as<char>() + offsets_[page];
  __builtin_prefetch(start);
  __builtin_prefetch(start + std::min<int64_t>(bytes, 48));
  if (after < bytes) __builtin_prefetch(start + bytes - after);
}

std::map<size_t, BufferPtr> ColumnChunk::fetch_pages(std::span<const RowRange> ranges) const {
  std::map<size_t, BufferPtr> fetched;
  if (!fetches_pages_) return fetched;
  for (const RowIndex::Piece& piece : pages_.split(ranges)) fetched[piece.part];
  std::vector<io::ByteRange> places;
  places.reserve(fetched.size());
  for (const auto& [page, bytes] : fetched)
    places.push_back({offsets_[page], offsets_[page + 1] - offsets_[page]});
  std::ranges::move(file_.read(places), std::views::values(fetched).begin());
  return fetched;
}

LeafRows ColumnChunk::read(std::span<const RowRange> ranges) const {
  int64_t count = 0;
  for (const RowRange& range : ranges) count += range.end - range.begin;
  LeafRows rows;
  constexpr double kMostGuessed = 64 << 20;
  rows.values.reserve(
      static_cast<int64_t>(std::min(1.1 * row_bytes_ * static_cast<double>(count), kMostGuessed)));
  Cursor cursor(*this, fetch_pages(ranges));
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < ranges.size(); ++i) {
    if (i + kAhead < ranges.size() && file_.mapped()) warm(ranges[i + kAhead].begin);
    cursor.read(ranges[i], rows);
  }
  return rows;
}

}  // namespace shardsmith::pages
