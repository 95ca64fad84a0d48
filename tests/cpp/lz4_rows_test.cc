#include "formats/lz4_rows.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "formats/codecs.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

// Rows of noise that end with a pattern, and now and then a run of rows that are all pattern.
std::string padded_rows(std::mt19937& random, size_t width, size_t filled, size_t period) {
  const size_t symbols = 2 + (random() % 254);
  std::string plain;
  for (size_t row = 0, rows = 1 + (random() % 100); row < rows; ++row) {
    for (size_t i = 0; i < width; ++i) {
      const bool is_noise = i < filled && row % 40 < 30;
      plain += static_cast<char>(is_noise ? random() % symbols : plain.size() % period);
    }
  }
  return plain;
}

std::string any_padded_rows(std::mt19937& random) {
  const size_t width = 1 + (random() % (random() % 4 == 0 ? 700 : 70));
  const size_t filled = random() % (width + 1);
  return padded_rows(random, width, filled, random() % 2 == 0 ? 1 : 1 + (random() % 20));
}

// No longer than is needed, so that a sanitizer sees any read past the end.
std::vector<char> lz4_block(Codec codec, std::string_view plain) {
  std::vector<char> room(2 * (plain.size() + 16));
  return {room.begin(), room.begin() + Codecs().encode(codec, 9, plain, room)};
}

TEST(Lz4Rows, DecodesAllOrTheStartOfWhatLiblz4Encodes) {
  std::mt19937 random(0);
  for (int round = 0; round < 1500; ++round) {
    const std::string plain = any_padded_rows(random);
    const std::vector<char> stored = lz4_block(round % 4 == 0 ? Codec::kLz4Hc : Codec::kLz4, plain);
    const std::string_view block(stored.data(), stored.size());
    for (const size_t needed : {plain.size(), random() % plain.size()}) {
      std::vector<char> out(plain.size() + kDecodingSlack, '?');
      const int64_t size =
          decode_lz4_rows(block, {out.data(), plain.size()}, static_cast<int64_t>(needed));
      ASSERT_GE(size, static_cast<int64_t>(needed));
      ASSERT_EQ(std::string_view(out.data(), size), plain.substr(0, size));
    }
    std::vector<char> less(plain.size() - 1 + kDecodingSlack);
    ASSERT_EQ(decode_lz4_rows(block, {less.data(), plain.size() - 1}, std::ssize(plain)), -1);
  }
}

TEST(Lz4Rows, ADamagedBlockIsRefusedOrGivesWhatLiblz4Gives) {
  std::mt19937 random(1);
  int compared = 0;
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string plain = any_padded_rows(random);
    std::vector<char> stored = lz4_block(Codec::kLz4, plain);
    stored[random() % stored.size()] = static_cast<char>(random());
    if (round % 3 == 0) stored = {stored.begin(), stored.begin() + (round % std::ssize(stored))};
    const std::string_view block(stored.data(), stored.size());
    std::vector<char> ours(plain.size() + kDecodingSlack);
    const int64_t size = decode_lz4_rows(block, {ours.data(), plain.size()}, std::ssize(plain));
    refused += int{size < 0};
    std::string theirs(plain.size(), '\0');
    try {
      theirs.resize(Codecs().decode(Codec::kLz4, block, theirs));
    } catch (const DataError&) {
      continue;
    }
    if (size < 0) continue;
    ASSERT_EQ(std::string_view(ours.data(), size), theirs);
    ++compared;
  }
  EXPECT_GT(compared, 300);
  EXPECT_GT(refused, 300);
}

TEST(Lz4Rows, PaddedRowsAreToldFromOtherData) {
  std::mt19937 random(2);
  const auto is_rows = [&](size_t width, size_t filled, uint32_t symbols) {
    std::string plain(width * 200, '\0');
    for (size_t i = 0; i < plain.size(); ++i)
      plain[i] = static_cast<char>(i % width < filled ? random() % symbols : 0);
    const std::vector<char> stored = lz4_block(Codec::kLz4, plain);
    return has_lz4_rows({stored.data(), stored.size()});
  };
  EXPECT_TRUE(is_rows(48, 20, 256));
  EXPECT_TRUE(is_rows(1000, 600, 256));
  EXPECT_FALSE(is_rows(48, 48, 3));
}

}  // namespace
}  // namespace shardsmith
