#include "formats/image/image.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "formats/image/jpeg_marker.h"
#include "io/folder.h"
#include "support.h"

namespace shardsmith {
namespace {

using namespace std::string_view_literals;

TEST(JpegMarker, VectorsAgreeWithThePlainSearch) {
  std::mt19937 random(1);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int turn = 0; turn < 500; ++turn) {
      const std::string bytes =
          random_text(random, random() % 300, "\xFF\0\0\0\0\0\0\0\0\0\0\xD0\xD7\xD3\xD3\xD8"sv);
      const size_t from = random() % (bytes.size() + 2);
      ASSERT_EQ(image::find_jpeg_marker(bytes, from), image::find_jpeg_marker_plain(bytes, from));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(ProbeImage, ReadsAGif) {
  const ImageInfo info = probe_image(tiny_gif("x"));
  EXPECT_EQ(std::tuple(info.format, info.width, info.height, info.orientation),
            std::tuple("GIF"sv, 1, 1, 1));
}

TEST(ProbeImage, DamagedPublicImagesGiveASizeOrABadImage) {
  const char* const data = std::getenv("SHARDSMITH_TEST_DATA");
  if (data == nullptr) {
    GTEST_SKIP() << "SHARDSMITH_TEST_DATA does not name the folder of public test files";
  }
  std::mt19937 random(2);
  int refused = 0;
  for (const std::string& path : io::glob(std::string(data) + "/images/*/*")) {
    const std::string whole = io::read_file(path);
    for (int turn = 0; turn < 40; ++turn) {
      std::vector<char> file(whole.begin(), whole.end());
      for (int i = 0; i < 4; ++i) {
        file[random() % std::min<size_t>(file.size(), 600)] = static_cast<char>(random());
      }
      try {
        EXPECT_GT(probe_image({file.data(), file.size()}).width, 0);
      } catch (const BadImage&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace shardsmith
