#include "base/text.h"

#include <arrow/util/utf8.h>
#include <gtest/gtest.h>

#include <random>

#include "base/progress.h"
#include "base/utf8.h"
#include "shardsmith/error.h"
#include "shardsmith/pack.h"

namespace shardsmith {
namespace {

TEST(Text, Utf8IsWhatArrowTakesForIt) {
  constexpr std::string_view kEdges =
      "\x7F\x80\x8F\x90\x9F\xA0\xBF\xC0\xC1\xC2\xDF\xE0\xED\xEF\xF0\xF4\xF5\xFF";
  arrow::util::InitializeUTF8();
  std::mt19937 random(0);
  for (int round = 0; round < 300'000; ++round) {
    std::string text(random() % 140, 'a');
    for (size_t i = random() % 3; i > 0; --i)
      append_utf8(text, random() % (0x110000 >> random() % 12));
    for (size_t i = random() % 5; i > 0; --i) text += kEdges[random() % kEdges.size()];
    text.append(random() % 2 * (random() % 70), 'a');
    ASSERT_EQ(is_utf8(text), arrow::util::ValidateUTF8(text)) << printable(text, 1000);
  }
}

TEST(Text, UsersWordsAreMadeSafe) {
  EXPECT_EQ(printable("a\x1b\n\xff猫\xc2\x9b"), "a\\x1b\\n\\xff猫\\xc2\\x9b");
  EXPECT_EQ(shell_quoted("it's $(x)"), R"('it'\''s $(x)')");
}

TEST(Text, SizesAreDecimalUnlessTheySayBinary) {
  EXPECT_EQ(parse_size("512MB"), 512'000'000);
  EXPECT_EQ(parse_size("1.5 GiB"), 3 << 29);
  EXPECT_EQ(parse_size("4096"), 4096);
  for (const char* wrong : {"", "MB", "-1", "0", "5XB", "5iB", "1e99"}) {
    EXPECT_THROW(parse_size(wrong), UsageError) << wrong;
  }
}

TEST(Progress, TimeLeftGoesByThisRunsSpeed) {
  const Progress progress{.rows = 5000, .bytes = 750'000'000, .fraction = 0.5};
  EXPECT_EQ(progress_line(progress, 0.4, 20, 200),
            " 50% [########--------] 5,000 rows  250/s  37.5 MB/s  1:40 left");
}

}  // namespace
}  // namespace shardsmith
