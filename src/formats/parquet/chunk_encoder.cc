#include "formats/parquet/chunk_encoder.h"

#include <arrow/util/compression.h>
#include <libdeflate.h>
#include <parquet/types.h>

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "base/thread_pool.h"
#include "columns/cells.h"
#include "columns/tokens.h"
#include "formats/parquet/page.h"

namespace shardsmith::pages {
namespace {

using parquet::Encoding;

void append_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  bytes += static_cast<char>(value);
}

void append_uint32(std::string& bytes, uint32_t value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Fields of the type i32, each numbered one above the last.
void append_numbers(std::string& bytes, std::initializer_list<int64_t> numbers) {
  for (const int64_t number : numbers) {
    if (number > INT32_MAX) throw DataError("a row is too large for a Parquet page of 2 GiB");
    bytes += '\x15';
    append_varint(bytes, number < 0 ? (-2 * number) - 1 : 2 * number);
  }
}

// PageHeader of parquet.thrift, in the compact protocol that page.cc describes.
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

struct PageContents {
  /// As it is stored, and its size before compression.
  std::string_view body;
  size_t uncompressed_bytes;
  int64_t levels;
  int64_t rows;
  bool uses_dictionary;
};

// Throws DataError for a page past the format's 2 GiB.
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

// Levels below 256, as runs of repeats.
class LevelWriter {
 public:
  void add(int level, int64_t count) {
    if (count == 0) return;
    if (level != level_) end_run();
    level_ = level;
    count_ += count;
  }

  /// Appends the levels so far, after their length, and starts again.
  void move_to(std::string& page) {
    end_run();
    append_uint32(page, runs_.size());
    page += runs_;
    runs_.clear();
  }

 private:
  void end_run() {
    if (count_ == 0) return;
    append_varint(runs_, 2 * count_);
    runs_ += static_cast<char>(level_);
    count_ = 0;
  }

  std::string runs_;
  int level_ = 0;
  int64_t count_ = 0;
};

class TextEncoder : public ChunkEncoder {
 public:
  TextEncoder(const arrow::Field& field, int threads)
      : nullable_(field.nullable()), threads_(threads) {}

  // For Parquet this is LZ4_RAW.
  arrow::Compression::type codec() const override { return arrow::Compression::LZ4; }

  void add(const arrow::ArrayData& rows) override {
    constexpr size_t kJobBytes = 256 << 10;
    std::vector<Job> jobs = {{}};
    for (int64_t row = 0; row < rows.length; ++row) {
      if (jobs.back().bytes >= kJobBytes) jobs.push_back({row, row});
      jobs.back().bytes += sizeof(uint32_t) + bytes_at(rows, row).size();
      ++jobs.back().end;
    }
    const size_t first = chunk_.data.size();
    chunk_.data.resize(first + jobs.size());
    parallel_for(jobs.size(), threads_,
                 [&](size_t i) { chunk_.data[first + i] = encode(rows, jobs[i]); });
  }

  EncodedChunk finish() override { return std::exchange(chunk_, {}); }

 private:
  struct Job {
    int64_t begin = 0;
    int64_t end = 0;
    size_t bytes = 0;
  };

  EncodedPages encode(const arrow::ArrayData& rows, const Job& job) const {
    const auto lz4 = unwrap(arrow::util::Codec::Create(codec()));
    EncodedPages pages;
    pages.bytes.reserve(static_cast<int64_t>(job.bytes));
    LevelWriter definitions;
    std::string page;
    std::vector<uint8_t> stored;
    for (int64_t begin = job.begin, end = begin; begin < job.end; begin = end) {
      for (int64_t bytes = 0; end < job.end && bytes < kPageBytes; ++end) {
        bytes += 4 + std::ssize(bytes_at(rows, end));
        if (nullable_) definitions.add(is_valid(rows, end) ? 1 : 0, 1);
      }
      page.clear();
      if (nullable_) definitions.move_to(page);
      for (int64_t row = begin; row < end; ++row) {
        if (!is_valid(rows, row)) continue;
        append_uint32(page, bytes_at(rows, row).size());
        page += bytes_at(rows, row);
      }
      const auto* const plain = reinterpret_cast<const uint8_t*>(page.data());
      stored.resize(std::max(std::ssize(stored), lz4->MaxCompressedLen(std::ssize(page), plain)));
      const int64_t size =
          unwrap(lz4->Compress(std::ssize(page), plain, std::ssize(stored), stored.data()));
      const std::string_view body(reinterpret_cast<const char*>(stored.data()), size);
      append_data_page(pages, {body, page.size(), end - begin, end - begin, false});
    }
    return pages;
  }

  bool nullable_;
  int threads_;
  EncodedChunk chunk_;
};

// Each eight values give kWidth bytes. It may write seven more.
template <size_t kWidth>
void pack_groups(std::span<const uint32_t> values, char* out) {
  for (size_t first = 0; first < values.size(); first += 8, out += kWidth) {
    std::array<uint64_t, (kWidth + 7) / 8> words{};
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      const uint64_t value = values[first + i];
      const size_t bit = i * kWidth;
      words[bit / 64] |= value << (bit % 64);
      if ((bit % 64) + kWidth > 64) words[(bit / 64) + 1] |= value >> (64 - (bit % 64));
    }
    std::memcpy(out, words.data(), sizeof words);
  }
}

// Appends one bit-packed run of Parquet's hybrid encoding. `values` has been padded to whole
// groups, and the width is from 1 to 32.
void append_packed(std::string& page, std::span<const uint32_t> values, int width) {
  static constexpr auto kPackers = []<size_t... kLess>(std::index_sequence<kLess...>) {
    return std::array{pack_groups<kLess + 1>...};
  }(std::make_index_sequence<32>());
  append_varint(page, (values.size() / 8 * 2) + 1);
  const size_t start = page.size();
  const size_t bytes = values.size() / 8 * width;
  page.resize(start + bytes + sizeof(uint64_t));
  kPackers[width - 1](values, &page[start]);
  page.resize(start + bytes);
}

class TokenEncoder : public ChunkEncoder {
 public:
  explicit TokenEncoder(const arrow::Field& field)
      : empty_level_(field.nullable() ? 1 : 0),
        value_level_(empty_level_ + (field.type()->field(0)->nullable() ? 2 : 1)),
        vocab_size_(tokenizer_of(field).value_or(TokenizerInfo()).vocab_size) {}

  arrow::Compression::type codec() const override { return arrow::Compression::UNCOMPRESSED; }

  void add(const arrow::ArrayData& rows) override {
    // With the whole vocabulary in order, an index is its id. A reader of random windows would
    // otherwise spend most of its time on cache misses in each row group's own dictionary.
    if (chunk_.data.empty() && rows.child_data[0]->length / 2 >= vocab_size_) {
      for (int64_t id = 0; id < vocab_size_; ++id) enter(static_cast<uint32_t>(id));
      in_order_ = vocab_size_;
    }
    chunk_.data.emplace_back().bytes.reserve(rows.child_data[0]->length * 9 / 4);
    for (int64_t row = 0; row < rows.length; ++row) {
      const Run tokens = is_valid(rows, row) ? elements_at(rows, row) : Run{};
      repetitions_.add(0, 1);
      repetitions_.add(1, std::max<int64_t>(tokens.length - 1, 0));
      levels_ += std::max<int64_t>(tokens.length, 1);
      ++rows_;
      if (tokens.length > 0) {
        add_tokens(tokens);
      } else {
        definitions_.add(tokens.array != nullptr ? empty_level_ : 0, 1);
      }
      if (2 * levels_ >= kPageBytes || row + 1 == rows.length) end_page();
    }
  }

  EncodedChunk finish() override {
    const std::string_view plain = bytes_of(std::span(entries_));
    chunk_.dictionary_page = header_of(PageHeader::kDictionary, plain, std::ssize(plain),
                                       {std::ssize(entries_), Encoding::PLAIN});
    chunk_.dictionary_page += plain;
    in_order_ = 0;
    entries_.clear();
    places_.clear();
    far_places_.clear();
    return std::exchange(chunk_, {});
  }

 private:
  void add_tokens(const Run& tokens) {
    const arrow::ArrayData& array = *tokens.array;
    if (!array.MayHaveNulls()) return add_values(array, tokens.start, tokens.length);
    for (int64_t i = tokens.start; i < tokens.start + tokens.length; ++i) {
      is_valid(array, i) ? add_values(array, i, 1) : definitions_.add(value_level_ - 1, 1);
    }
  }

  void add_values(const arrow::ArrayData& array, int64_t start, int64_t count) {
    definitions_.add(value_level_, count);
    const int width = array.type->byte_width();
    if (width == 1) look_up(array.GetValues<uint8_t>(1) + start, count);
    if (width == 2) look_up(array.GetValues<uint16_t>(1) + start, count);
    if (width == 4) look_up(array.GetValues<uint32_t>(1) + start, count);
  }

  template <typename Id>
  void look_up(const Id* ids, int64_t count) {
    indices_.resize(indices_.size() + count);
    uint32_t* const out = &indices_[indices_.size() - count];
    if (in_order_ > 0) {
      Id largest = 0;
      for (int64_t i = 0; i < count; ++i) largest = std::max(largest, ids[i]);
      std::copy_n(ids, count, out);
      if (largest < in_order_) return;
    }
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t* const places = places_.data();
      const size_t tabled = places_.size();
      for (; i < count && ids[i] < tabled && places[ids[i]] != 0; ++i) out[i] = places[ids[i]] - 1;
      if (i < count) out[i] = enter(ids[i]);
    }
  }

  uint32_t enter(uint32_t id) {
    constexpr uint32_t kMostTabled = 1 << 22;
    if (id < kMostTabled && id >= places_.size()) places_.resize(std::bit_ceil(id + 1));
    uint32_t& place = id < kMostTabled ? places_[id] : far_places_[id];
    if (place == 0) {
      entries_.push_back(id);
      place = entries_.size();
    }
    return place - 1;
  }

  void end_page() {
    page_.clear();
    repetitions_.move_to(page_);
    definitions_.move_to(page_);
    const auto width = static_cast<int>(std::bit_width(std::max<size_t>(entries_.size(), 2) - 1));
    page_ += static_cast<char>(width);
    indices_.resize((indices_.size() + 7) / 8 * 8);
    if (!indices_.empty()) append_packed(page_, indices_, width);
    indices_.clear();
    append_data_page(chunk_.data.back(), {page_, page_.size(), std::exchange(levels_, 0),
                                          std::exchange(rows_, 0), true});
  }

  int empty_level_;
  int value_level_;
  int64_t vocab_size_;
  EncodedChunk chunk_;
  /// The dictionary, and for each id its place there counted from 1.
  std::vector<uint32_t> entries_;
  std::vector<uint32_t> places_;
  std::unordered_map<uint32_t, uint32_t> far_places_;
  /// The ids below this are their own indices.
  int64_t in_order_ = 0;

  LevelWriter repetitions_;
  LevelWriter definitions_;
  std::vector<uint32_t> indices_;
  int64_t levels_ = 0;
  int64_t rows_ = 0;
  std::string page_;
};

}  // namespace

std::unique_ptr<ChunkEncoder> token_encoder(const arrow::Field& field) {
  return std::make_unique<TokenEncoder>(field);
}

std::unique_ptr<ChunkEncoder> text_encoder(const arrow::Field& field, int threads) {
  return std::make_unique<TextEncoder>(field, threads);
}

}  // namespace shardsmith::pages
