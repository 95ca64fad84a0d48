#include "formats/image/pixels/jpeg_scan.h"

#include <arrow/util/endian.h>
#include <arrow/util/ubsan.h>

#include <algorithm>
#include <bit>

#include "formats/image/pixels/codecs.h"

namespace shardsmith::image {
namespace {

// The end is checked after each MCU, whose 640 symbols take at most 28 bits each.
constexpr size_t kMostMcuBytes = 2560;

// Where each coefficient of the zigzag order lies. Those past the end fall on the last, as in
// libjpeg.
constexpr std::array<uint8_t, 144> kZigzag = [] {
  std::array<uint8_t, 144> places{};
  places.fill(63);
  for (int diagonal = 0, next = 0; diagonal < 15; ++diagonal) {
    for (int i = std::max(diagonal - 7, 0); i <= std::min(diagonal, 7); ++i) {
      const int row = diagonal % 2 == 1 ? i : diagonal - i;
      places[next++] = static_cast<uint8_t>((8 * row) + diagonal - row);
    }
  }
  return places;
}();

constexpr uint8_t kEndOfBlock = 64;

// Of the symbol at the top of these bits. A value whose first bit is zero is negative.
int16_t coefficient(uint64_t top, const HuffmanTable::Symbol& symbol) {
  const auto bits = static_cast<int>(top >> (64 - symbol.bits)) & symbol.mask;
  return static_cast<int16_t>(bits - (symbol.mask & (((2 * bits) - symbol.mask) >> 31)));
}

class ScanBits {
 public:
  ScanBits(const uint8_t* bytes, uint64_t first_bit) : next_(bytes + (first_bit / 8)) {
    refill();
    drop(first_bit % 8);
  }

  // To at least 56 bits.
  void refill() {
    top_ |= arrow::bit_util::FromBigEndian(arrow::util::SafeLoadAs<uint64_t>(next_)) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }
  uint64_t top() const { return top_; }
  void drop(uint64_t bits) {
    top_ <<= bits;
    count_ -= bits;
  }
  uint64_t place(const uint8_t* bytes) const { return (8 * (next_ - bytes)) - count_; }

 private:
  const uint8_t* next_;
  uint64_t top_ = 0;
  uint64_t count_ = 0;
};

}  // namespace

HuffmanTable::HuffmanTable(std::span<const uint8_t, 16> counts, const uint8_t* bytes,
                           bool in_pairs) {
  for (int length = 1, code = 0; length <= 16; ++length, code *= 2) {
    offsets_[length] = static_cast<int>(symbols_.size()) - code;
    for (int i = 0; i < counts[length - 1]; ++i, ++code, ++bytes) {
      const int zeros = *bytes >> 4;
      const int size = *bytes & 15;
      const uint8_t advance = size == 0 && zeros != 15 ? kEndOfBlock : zeros + 1;
      symbols_.push_back({static_cast<uint8_t>(length + size), advance,
                          static_cast<uint16_t>((1 << size) - 1), 0, advance, 0});
      // No value of a picture of 8 bits is longer.
      if (size > 12) symbols_.back().bits = 0;
      if (const int spare = kLookupBits - length; spare >= 0) {
        std::fill_n(&short_codes_[code << spare], 1 << spare, symbols_.back());
      }
    }
    ends_[length] = code;
  }
  if (in_pairs) join_pairs();
}

void HuffmanTable::join_pairs() {
  const auto single = short_codes_;
  for (size_t bits = 0; bits < single.size(); ++bits) {
    const Symbol first = single[bits];
    if (first.bits == 0 || first.bits >= kLookupBits || first.advance == kEndOfBlock) continue;
    const Symbol second = single[(bits << first.bits) % single.size()];
    const int code_bits = second.bits - std::countr_one(second.mask);
    if (second.bits == 0 || first.bits + code_bits > kLookupBits) continue;
    short_codes_[bits] = {static_cast<uint8_t>(first.bits + second.bits),
                          static_cast<uint8_t>(first.advance + second.advance),
                          second.mask,
                          first.bits,
                          first.advance,
                          coefficient(uint64_t{bits} << (64 - kLookupBits), first)};
  }
}

const HuffmanTable::Symbol& HuffmanTable::find_long(uint64_t bits) const {
  for (int length = kLookupBits + 1; length <= 16; ++length) {
    const auto code = static_cast<int>(bits >> (64 - length));
    if (code >= ends_[length]) continue;
    // A shorter code comes here only if its value is too long.
    if (code < 2 * ends_[length - 1]) break;
    const Symbol& symbol = symbols_[code + offsets_[length]];
    if (symbol.bits == 0) break;
    return symbol;
  }
  fail_decoding({.format = "JPEG"}, "it has an invalid Huffman code");
}

JpegScan::JpegScan(std::string_view coded, std::vector<Block> blocks, int64_t interval)
    : blocks_(std::move(blocks)), interval_(interval) {
  bytes_.reserve(coded.size() + kMostMcuBytes);
  while (true) {
    const std::string_view plain = coded.substr(0, coded.find('\xFF'));
    bytes_.insert(bytes_.end(), plain.begin(), plain.end());
    // Any number of 0xFF may pad a marker.
    const size_t code = coded.find_first_not_of('\xFF', plain.size());
    if (code == std::string_view::npos) break;
    if (coded[code] == 0) {
      bytes_.push_back(0xFF);
    } else if (static_cast<uint8_t>(coded[code]) == 0xD0 + (ends_.size() % 8)) {
      ends_.push_back(bytes_.size());
    } else {
      break;
    }
    coded.remove_prefix(code + 1);
  }
  ends_.push_back(bytes_.size());
  bytes_.resize(bytes_.size() + kMostMcuBytes);
}

void JpegScan::restart() {
  if (part_ + 1 == ends_.size()) fail_decoding({.format = "JPEG"}, "it lacks a restart marker");
  next_bit_ = 8 * ends_[part_++];
  mcus_in_part_ = 0;
  last_dc_ = {};
}

template <bool IsKept>
void JpegScan::next_mcu(int16_t (*const* blocks)[64]) {
  if (interval_ != 0 && mcus_in_part_ == interval_) restart();
  ++mcus_in_part_;
  ScanBits bits(bytes_.data(), next_bit_);
  for (const Block& block : blocks_) {
    int16_t* const values = IsKept ? **blocks++ : nullptr;
    bits.refill();
    const HuffmanTable::Symbol& difference = block.dc->find(bits.top());
    last_dc_[block.component] += coefficient(bits.top(), difference);
    bits.drop(difference.bits);
    if constexpr (IsKept) values[0] = static_cast<int16_t>(last_dc_[block.component]);
    size_t place = 0;
    const auto goes_on = [&, ac = block.ac] {
      const HuffmanTable::Symbol& symbol = ac->find(bits.top());
      const size_t first = place + symbol.first_advance;
      place += symbol.advance;
      if constexpr (IsKept) {
        values[kZigzag[first]] = symbol.first_value;
        values[kZigzag[place]] = coefficient(bits.top(), symbol);
      }
      // What follows the last coefficient belongs to the next block.
      if (place >= 63 && symbol.first_bits != 0 && first >= 63) [[unlikely]] {
        if constexpr (IsKept) values[63] = symbol.first_value;
        bits.drop(symbol.first_bits);
        return false;
      }
      bits.drop(symbol.bits);
      return place < 63;
    };
    // Two lookups take at most 28 bits each.
    do {
      bits.refill();
      if (!goes_on()) break;
    } while (goes_on());
  }
  next_bit_ = bits.place(bytes_.data());
  if (next_bit_ > 8 * ends_[part_]) fail_decoding({.format = "JPEG"}, "its coded data ends early");
}

void JpegScan::read(int16_t (*const* blocks)[64]) { next_mcu<true>(blocks); }
void JpegScan::skip() { next_mcu<false>(nullptr); }

}  // namespace shardsmith::image
