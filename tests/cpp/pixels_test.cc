#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <random>

#include "formats/image/pixels/planes.h"
#include "formats/image/pixels/shrink.h"
#include "io/folder.h"

namespace shardsmith::image {
namespace {

Pixels random_pixels(std::mt19937& random, int64_t width, int64_t height) {
  Pixels pixels({0, 0, width, height});
  // Black beside white makes a cubic overshoot the most.
  const bool is_stark = random() % 2 == 0;
  std::generate(pixels.row(0), pixels.row(height),
                [&] { return static_cast<uint8_t>(is_stark ? 255 * (random() % 2) : random()); });
  return pixels;
}

ViewAxis random_axis(std::mt19937& random, int64_t extent) {
  const auto all = static_cast<double>(extent);
  const double begin = std::uniform_real_distribution(0.0, all * 0.9)(random);
  const double end = std::uniform_real_distribution(begin + (all * 0.01), all)(random);
  return {extent,           begin, end, 1 + static_cast<int64_t>(random() % 40), random() % 2 == 0,
          random() % 2 == 0};
}

std::vector<uint8_t> bytes_in(const Pixels& pixels) {
  return {pixels.row(0), pixels.row(pixels.height)};
}

TEST(Resample, VectorsAgreeWithThePlainLoops) {
  std::mt19937 random(1);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int turn = 0; turn < 100; ++turn) {
      const auto width = static_cast<int64_t>(1 + (random() % 150));
      const Pixels from = random_pixels(random, width, static_cast<int64_t>(1 + (random() % 150)));
      const Filter filter = turn % 2 == 0 ? Filter::kBilinear : Filter::kBicubic;
      const Taps x(random_axis(random, from.width), filter);
      const Taps y(random_axis(random, from.height), filter);
      ASSERT_EQ(bytes_in(resample(from, x, y)), bytes_in(resample_plain(from, x, y)));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Planes, HoldEachChannelInTurn) {
  std::mt19937 random(2);
  const PlaneFormat format{PlaneFormat::kFloat32, {1, 20, 100}, {0.5, 0.25, 2}};
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const int64_t count : {1, 15, 64, 131}) {
      const Pixels pixels = random_pixels(random, count, 1);
      std::vector<uint8_t> bytes(3 * count);
      std::vector<float> floats(3 * count);
      write_planes(pixels, {}, reinterpret_cast<std::byte*>(bytes.data()));
      write_planes(pixels, format, reinterpret_cast<std::byte*>(floats.data()));
      for (int64_t i = 0; i < 3 * count; ++i) {
        const int64_t channel = i / count;
        const uint8_t value = pixels.row(0)[(4 * (i % count)) + channel];
        ASSERT_EQ(bytes[i], value);
        ASSERT_EQ(floats[i], (value - format.offset[channel]) * format.factor[channel]);
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Pixels, DamagedPublicImagesDecodeOrAreBad) {
  const char* const data = std::getenv("SHARDSMITH_TEST_DATA");
  if (data == nullptr) {
    GTEST_SKIP() << "SHARDSMITH_TEST_DATA does not name the folder of public test files";
  }
  std::mt19937 random(3);
  int decoded = 0;
  int refused = 0;
  for (const std::string& path : io::glob(std::string(data) + "/images/pillow/*")) {
    for (int turn = 0; turn < 8; ++turn) {
      std::string file = io::read_file(path);
      file[random() % file.size()] ^= static_cast<char>(turn * random());
      try {
        const ImageInfo info = probe_image(file);
        if (!can_decode(info)) continue;
        require_few_pixels(info, 100'000);
        const auto [width, height] = upright_size(info);
        const View view{random_axis(random, width), random_axis(random, height)};
        EXPECT_EQ(render(file, info, view, Filter::kBicubic).width, view.x.size);
        shrink_image(file, info, 9, turn % 2 == 0);
        ++decoded;
      } catch (const BadImage&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(decoded, 100);
  EXPECT_GT(refused, 20);
}

}  // namespace
}  // namespace shardsmith::image
