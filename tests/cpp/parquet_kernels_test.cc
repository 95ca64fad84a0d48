#include <gtest/gtest.h>

#include <random>
#include <string>
#include <vector>

#include "formats/parquet/page.h"
#include "formats/parquet/rle.h"

namespace shardsmith::pages {
namespace {

TEST(BitPacking, AnyStretchOfAnyWidthIsWhatItsBitsSay) {
  std::mt19937 random(0);
  for (int width = 0; width <= 32; ++width) {
    std::vector<char> bytes(1 + (20 * width));
    for (char& byte : bytes) byte = static_cast<char>(random());
    bytes[0] = (2 * 20) + 1;
    std::vector<uint32_t> expected(160);
    for (int bit = 0; bit < 160 * width; ++bit) {
      expected[bit / width] |= ((bytes[1 + (bit / 8)] >> (bit % 8)) & 1U) << (bit % width);
    }
    for (const int first : {0, 3, 8, 150}) {
      RleDecoder decoder({bytes.data(), bytes.size()}, width);
      decoder.skip(first);
      std::vector<uint32_t> found(160 - first);
      decoder.read(std::span(found).first(5));
      decoder.read(std::span(found).subspan(5));
      EXPECT_EQ(found, std::vector(expected.begin() + first, expected.end())) << width;
    }
  }
}

TEST(Snappy, TheStartOfAStreamIsWhatTheLibraryCompressed) {
  std::mt19937 random(0);
  std::string plain;
  while (plain.size() < 200'000) {
    const size_t length = random() % (random() % 8 == 0 ? 400 : 12);
    if (plain.empty() || random() % 2 == 0) {
      for (size_t i = 0; i < length; ++i) plain += static_cast<char>(random());
    } else {
      plain += plain.substr(plain.size() - 1 - (random() % plain.size() % 5000), length);
    }
  }
  const auto codec = unwrap(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  std::string stored(2 * plain.size(), '\0');
  stored.resize(
      unwrap(codec->Compress(std::ssize(plain), reinterpret_cast<const uint8_t*>(plain.data()),
                             std::ssize(stored), reinterpret_cast<uint8_t*>(stored.data()))));
  for (const size_t wanted : {size_t{0}, size_t{1}, size_t{777}, size_t{70'000}, plain.size()}) {
    std::string start(wanted, '\0');
    expand_snappy_start(stored, start);
    EXPECT_TRUE(plain.starts_with(start)) << wanted;
  }
  std::string more(plain.size() + 1, '\0');
  EXPECT_THROW(expand_snappy_start(stored, more), DataError);
  EXPECT_THROW(expand_snappy_start(stored.substr(0, 99), plain), DataError);
}

}  // namespace
}  // namespace shardsmith::pages
