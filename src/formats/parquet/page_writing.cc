// PageHeader of parquet.thrift, in the compact protocol that page_header.cc describes.

#include "formats/parquet/page_writing.h"

#include <libdeflate.h>
#include <parquet/types.h>

#include <initializer_list>

#include "formats/parquet/page_header.h"

namespace shardsmith::pages {
namespace {

using parquet::Encoding;

// Fields of the type i32, each numbered one above the last.
void append_numbers(std::string& bytes, std::initializer_list<int64_t> numbers) {
  for (const int64_t number : numbers) {
    if (number > INT32_MAX) throw DataError("a row is too large for a Parquet page of 2 GiB");
    bytes += '\x15';
    append_varint(bytes, number < 0 ? (-2 * number) - 1 : 2 * number);
  }
}

std::string header_of(PageHeader::Kind kind, std::string_view body, int64_t uncompressed_bytes,
                      std::initializer_list<int64_t> details) {
  const auto crc = static_cast<int32_t>(libdeflate_crc32(0, body.data(), body.size()));
  std::string bytes;
  append_numbers(bytes, {kind, uncompressed_bytes, std::ssize(body), crc});
  // A struct, as field 5 or 7.
  bytes += kind == PageHeader::kDataV1 ? '\x1C' : '\x3C';
  append_numbers(bytes, details);
  bytes.append(2, '\0');
  return bytes;
}

}  // namespace

void append_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void append_uint32(std::string& bytes, uint32_t value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void LevelWriter::end_run() {
  if (count_ == 0) return;
  append_varint(runs_, 2 * count_);
  runs_ += static_cast<char>(level_);
  count_ = 0;
}

void LevelWriter::move_to(std::string& page) {
  end_run();
  append_uint32(page, runs_.size());
  page += runs_;
  runs_.clear();
}

void append_data_page(EncodedPages& pages, const PageContents& contents) {
  const int64_t start = pages.bytes.size();
  const auto uncompressed = static_cast<int64_t>(contents.uncompressed_bytes);
  pages.bytes.append(header_of(
      PageHeader::kDataV1, contents.body, uncompressed,
      {contents.levels, contents.uses_dictionary ? Encoding::RLE_DICTIONARY : Encoding::PLAIN,
       Encoding::RLE, Encoding::RLE}));
  pages.bytes.append(contents.body);
  const auto bytes = static_cast<int32_t>(pages.bytes.size() - start);
  pages.pages.push_back({bytes, contents.rows});
  pages.levels += contents.levels;
  pages.uncompressed_bytes += bytes - std::ssize(contents.body) + uncompressed;
}

std::string dictionary_page(std::string_view plain_values, int64_t entries) {
  return header_of(PageHeader::kDictionary, plain_values, std::ssize(plain_values),
                   {entries, Encoding::PLAIN})
      .append(plain_values);
}

}  // namespace shardsmith::pages
