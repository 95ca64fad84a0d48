#include <algorithm>
#include <bit>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "columns/cells.h"
#include "formats/parquet/page_writing.h"

namespace shardsmith::pages {
namespace {

// Appends one bit-packed run of Parquet's hybrid encoding. `values` has been padded to whole
// groups.
void append_packed(std::string& page, std::span<const uint32_t> values, int width) {
  append_varint(page, (values.size() / 8 * 2) + 1);
  const size_t start = page.size();
  const size_t bytes = values.size() / 8 * width;
  page.resize(start + bytes + sizeof(uint64_t));
  char* out = &page[start];
  uint64_t held = 0;
  uint32_t bits = 0;
  const auto put = [&](uint64_t value, uint32_t value_bits) {
    held |= value << bits;
    bits += value_bits;
    std::memcpy(out, &held, sizeof held);
    out += bits / 8;
    held >>= bits & ~7U;
    bits &= 7;
  };
  for (size_t i = 0; i < values.size(); i += 2) {
    if (width <= 28) {
      put(values[i] | uint64_t{values[i + 1]} << width, 2 * width);
    } else {
      put(values[i], width);
      put(values[i + 1], width);
    }
  }
  page.resize(start + bytes);
}

class TokenEncoder : public ChunkEncoder {
 public:
  explicit TokenEncoder(const arrow::Field& field)
      : empty_level_(field.nullable() ? 1 : 0),
        value_level_(empty_level_ + (field.type()->field(0)->nullable() ? 2 : 1)) {}

  arrow::Compression::type codec() const override { return arrow::Compression::UNCOMPRESSED; }

  void add(const arrow::ArrayData& rows) override {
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
    chunk_.dictionary_page = dictionary_page(bytes_of(std::span(entries_)), std::ssize(entries_));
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
  EncodedChunk chunk_;
  /// The dictionary, and for each id its place there counted from 1.
  std::vector<uint32_t> entries_;
  std::vector<uint32_t> places_;
  std::unordered_map<uint32_t, uint32_t> far_places_;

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

}  // namespace shardsmith::pages
