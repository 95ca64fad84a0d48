#include "shardsmith/array.h"

#include <arrow/buffer.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "array/selection.h"
#include "base/thread_pool.h"
#include "formats/codecs.h"
#include "formats/unshuffle.h"
#include "shardsmith/error.h"
#include "support.h"

namespace shardsmith {
namespace {

std::string read(const Array& array, const Key& key) {
  std::string bytes(volume(array.shape_of(key), array.item_bytes()), '\0');
  array.read(key, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

// A ramp has planes that are raw, compressed and runs.
struct Ramp {
  std::vector<int32_t> values = std::vector<int32_t>(40 * 50 * 60);
  Array array = Array::from_memory(values.data(), {{40, 50, 60}, "<i4"});
  Ramp() { std::iota(values.begin(), values.end(), 0); }
};

TEST(Unshuffle, VectorsGiveWhatThePlainLoopGives) {
  std::mt19937 random(0);
  for (int round = 0; round < 3000; ++round) {
    const int64_t bytes = std::array{2, 3, 4, 8, 16}[random() % 5];
    const auto upto = [&](int most) { return static_cast<int64_t>(1 + (random() % most)); };
    const Loop inner{upto(40), round % 3 == 0 ? upto(3) : 1, bytes};
    const Loop outer{upto(3), upto(50), inner.count * bytes};
    // No longer than is needed, so that a sanitizer sees any read past the end.
    const size_t items = ((outer.count - 1) * outer.from) + ((inner.count - 1) * inner.from) + 1;
    std::vector<std::vector<char>> stored;
    std::vector<Plane> planes;
    for (int64_t i = 0; i < bytes; ++i) {
      const std::string noise = random_bytes(random, items);
      stored.emplace_back(noise.begin(), noise.end());
      planes.push_back({random() % 2 == 0 ? stored.back().data() : nullptr, noise[0]});
    }
    std::vector<char> fast(outer.count * outer.to);
    std::vector<char> plain(fast.size());
    unshuffle(planes, 0, outer, inner, fast.data(), outer);
    unshuffle_plainly(planes, 0, outer, inner, plain.data());
    ASSERT_EQ(fast, plain);
  }
}

TEST(Codecs, OurOwnDecodersStayWithinTheirBuffersOnNoise) {
  std::mt19937 random(0);
  Codecs codecs;
  int decoded = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string noise =
        random_text(random, 1 + (random() % 12), std::string_view("\0\1\3\x20\xE0\xFF", 6));
    const std::vector<char> stored(noise.begin(), noise.end());
    std::vector<char> out(100 + kDecodingSlack);
    try {
      const Codec codec = round % 2 == 0 ? Codec::kLzf : Codec::kBloscLz;
      EXPECT_LE(codecs.decode(codec, {stored.data(), stored.size()}, std::span(out).first(100)),
                100);
      ++decoded;
    } catch (const DataError&) {
      continue;
    }
  }
  EXPECT_GT(decoded, 50);
}

TEST(Array, AKeyReadsWhatItSays) {
  const Ramp ramp;
  const std::vector<int32_t> expected = {3000 + 179, 3000 + 120, 3000 + 59, 3000};
  EXPECT_EQ(ramp.array.shape_of(parse_key("1, 2::-2, None, [-1, 0]")), (Shape{2, 2, 1}));
  const std::string bytes = read(ramp.array, {1, Slice{2, {}, -2}, Slice{{}, {}, -59}});
  EXPECT_EQ(bytes, std::string_view(reinterpret_cast<const char*>(expected.data()), 16));
}

TEST(Array, ThePartsOfAKeyAddUpToIt) {
  const Ramp ramp;
  for (const char* text : {"", "::-3, None, 7", "..., 5:50:7", "3, -2::-1", "[4, 1], 2"}) {
    std::string joined;
    for_each_part(parse_key(text), ramp.array.shape(), 4, 100,
                  [&](const Key& part) { joined += read(ramp.array, part); });
    EXPECT_EQ(joined, read(ramp.array, parse_key(text))) << text;
  }
}

TEST(Array, WhatIsWrittenOnManyThreadsIsReadOnMany) {
  const Ramp ramp;
  set_threads(4);
  for (const char* codec : {"lz4", "zstd", "zlib", "blosclz"}) {
    for (const std::optional<std::string>& name : {std::optional<std::string>(), {"data"}}) {
      const Array stored = open_array(
          write_array(ramp.array, {name, {.chunks = Shape{16, 50, 35}, .codec = codec}}));
      for (const char* text : {"", ":, 7", "..., 9", "[5, 39, 5], ::-2"}) {
        ASSERT_EQ(read(stored, parse_key(text)), read(ramp.array, parse_key(text))) << text;
      }
    }
  }
  set_threads(0);
}

TEST(Array, ThreadsFillOneCreatedArray) {
  const Ramp ramp;
  const ScratchFolder folder;
  const std::string path = folder.path("a.b2nd");
  ArrayWriter out = create_array(path, {ramp.array.shape(), "<i4"}, {.no_sync = true});
  // Several rounds, so that the log is spilled and compacted.
  parallel_for(6 * 60, 4, [&](size_t job) {
    const auto column = static_cast<int64_t>(job % 60);
    out.write({Ellipsis(), column},
              Array::from_memory(&ramp.values[column], {{40, 50}, "<i4"}, {50 * 60 * 4, 60 * 4}));
  });
  EXPECT_THROW(out.write({}, Array::from_memory(ramp.values.data(), {{}, "<f4"})), UsageError);
  EXPECT_THROW(open_array(path), NotFoundError);
  out.write({Slice{.stop = 2}},
            open_array(write_array(Array::from_memory(ramp.values.data(), {{2, 50, 60}, "<i4"}))));
  out.close();
  EXPECT_EQ(read(open_array(path), {}), read(ramp.array, {}));
  EXPECT_THROW(out.write({}, ramp.array), UsageError);
}

TEST(Array, ADamagedFrameGivesValuesOrADataError) {
  const Ramp ramp;
  const Array small = Array::from_memory(ramp.values.data(), {{9, 70}, "<i4", {{"a", "\x01"}}});
  std::mt19937 random(0);
  int refused = 0;
  for (const char* codec : {"lz4", "blosclz"}) {
    const auto whole = write_array(
        small, {.layout = {.chunks = Shape{5, 70}, .blocks = Shape{3, 40}, .codec = codec}});
    for (int round = 0; round < 1500; ++round) {
      std::vector<uint8_t> bytes(whole->data(), whole->data() + whole->size());
      bytes[random() % bytes.size()] = random();
      try {
        const Array array = open_array(arrow::Buffer::FromVector(std::move(bytes)));
        read(array, parse_key("..., :80"));
        array.info().to_text();
      } catch (const DataError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace shardsmith
