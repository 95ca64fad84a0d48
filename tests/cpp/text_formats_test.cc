#include <arrow/util/utf8.h>
#include <gtest/gtest.h>

#include <random>

#include "base/progress.h"
#include "base/text.h"
#include "base/utf8.h"
#include "formats/csv/csv_layout.h"
#include "formats/json/json_tokens.h"
#include "shardsmith/pack.h"
#include "support.h"

namespace shardsmith {
namespace {

std::vector<std::string> values_of(const Cells& cells) {
  std::vector<std::string> values(cells.size());
  for (size_t i = 0; i < cells.size(); ++i) values[i] = cells[i];
  return values;
}

TEST(CsvRecord, APrefixGivesTheSameRecordOrAsksForMore) {
  std::mt19937 random(1);
  for (int turn = 0; turn < 5000; ++turn) {
    const std::string text = random_text(random, 1 + (random() % 14), "a,,\"\"\r\n \\");
    const CsvDialect dialect{',', turn % 2 == 0, turn % 3 == 0};
    Cells whole;
    const CsvRecord expected = parse_record(text, true, dialect, whole);
    ASSERT_NE(expected.status, CsvRecord::Status::kNeedsMore);
    ASSERT_GT(expected.bytes, 0U);
    for (size_t length = 0; length <= text.size(); ++length) {
      Cells part;
      const CsvRecord found = parse_record(text.substr(0, length), false, dialect, part);
      if (found.status == CsvRecord::Status::kNeedsMore) continue;
      ASSERT_EQ(std::tuple(found.status, found.bytes, values_of(part)),
                std::tuple(expected.status, expected.bytes, values_of(whole)))
          << printable(text);
    }
  }
}

TEST(CsvLayout, AnyWholeTextHasALayoutWithinIt) {
  std::mt19937 random(2);
  for (int turn = 0; turn < 3000; ++turn) {
    const std::string text = random_text(random, random() % 30, "ab1,;\t\"\r\n\n #");
    const CsvLayout layout =
        detect_layout(text, true, {}).value_or(CsvLayout{.first_byte = SIZE_MAX});
    ASSERT_LE(layout.first_byte, text.size()) << printable(text);
  }
}

TEST(JsonTokenizer, EscapesAreUndoneAndWrittenBack) {
  JsonTokenizer tokenizer;
  const auto tokens =
      tokenizer.tokenize(R"({"a\u00e9" : ["\ud83d\ude00\/\b\u732b", -1.50e+3, NaN, null, {}]})");
  std::string json;
  append_json(json, tokens.data());
  EXPECT_EQ(json, R"({"aé":["😀/\u0008猫",-1.50e+3,NaN,null,{}]})");
}

TEST(JsonTokenizer, NoPrefixOfAnObjectPasses) {
  const std::string whole =
      R"({"key": ["some longer text \u00e9\n", true, 1e5], "b": {"c": null}})";
  JsonTokenizer tokenizer;
  for (auto end = whole.begin(); end != whole.end(); ++end) {
    const std::vector<char> prefix(whole.begin(), end);
    EXPECT_THROW(tokenizer.tokenize({prefix.data(), prefix.size()}), BadJson);
  }
}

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
