#pragma once

// The Huffman codes of a sequential JPEG (ITU T.81, annex F.2). They take most of the time of a
// crop, since every block above it and beside it must be passed. Each lookup waits for the one
// before it, so this decoder mostly finds two coefficients at once. It computes no value in a block
// that is only passed.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace shardsmith::image {

class HuffmanTable {
 public:
  static constexpr int kLookupBits = 10;

  /// A symbol, and perhaps a short one that comes before it.
  struct alignas(8) Symbol {
    /// Of the codes and the values together. Zero if there is no such code.
    uint8_t bits;
    /// How many coefficients on it lies. The end of a block is 64.
    uint8_t advance;
    /// Selects the value's bits.
    uint16_t mask;
    /// If there is none before it, these are 0, `advance` and 0.
    uint8_t first_bits;
    uint8_t first_advance;
    int16_t first_value;
  };

  /// As in a DHT segment: how many codes have each length from 1 to 16, and their bytes. The codes
  /// must fit their lengths. Only AC coefficients can be read in pairs.
  HuffmanTable(std::span<const uint8_t, 16> counts, const uint8_t* bytes, bool in_pairs);

  /// For the code at the top of `bits`. Throws BadImage if there is none.
  const Symbol& find(uint64_t bits) const {
    const Symbol* symbol = &short_codes_[bits >> (64 - kLookupBits)];
    if (symbol->bits == 0) symbol = &find_long(bits);
    return *symbol;
  }

 private:
  [[gnu::cold]] const Symbol& find_long(uint64_t bits) const;
  void join_pairs();

  std::array<Symbol, 1 << kLookupBits> short_codes_{};
  /// For each length, the code after its last, and what makes a code an index of `symbols_`.
  std::array<int, 17> ends_{};
  std::array<int, 17> offsets_{};
  std::vector<Symbol> symbols_;
};

class JpegScan {
 public:
  struct Block {
    int component;
    const HuffmanTable* dc;
    const HuffmanTable* ac;
  };

  /// `coded` follows the scan's header. An MCU has these blocks, at most ten, of at most four
  /// components. With an `interval`, a restart marker comes after that many MCUs.
  JpegScan(std::string_view coded, std::vector<Block> blocks, int64_t interval);

  /// Sets the coefficients of the next MCU that are not zero, by rows. Throws BadImage.
  void read(int16_t (*const* blocks)[64]);
  void skip();

 private:
  template <bool IsKept>
  void next_mcu(int16_t (*const* blocks)[64]);
  void restart();

  std::vector<Block> blocks_;
  int64_t interval_;
  /// Without stuffing and markers, and where each interval ends in that.
  std::vector<uint8_t> bytes_;
  std::vector<size_t> ends_;
  size_t part_ = 0;
  int64_t mcus_in_part_ = 0;
  uint64_t next_bit_ = 0;
  std::array<uint16_t, 4> last_dc_{};
};

}  // namespace shardsmith::image
