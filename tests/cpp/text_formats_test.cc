#include <gtest/gtest.h>

#include <random>

#include "base/text.h"
#include "formats/csv/csv_layout.h"
#include "formats/json/json_tokens.h"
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

}  // namespace
}  // namespace shardsmith
