#include "shardsmith/tokenizer.h"

#include <arrow/array/array_nested.h>
#include <arrow/table.h>
#include <arrow/util/base64.h>
#include <gtest/gtest.h>

#include <random>

#include "shardsmith/dataset.h"
#include "shardsmith/pack.h"
#include "support.h"
#include "tokenizer/bpe/merges.h"
#include "tokenizer/bpe/patterns.h"

namespace shardsmith::tokenizer {
namespace {

using Family = Pattern::Family;

std::string mixed_text(std::mt19937& random, size_t bytes) {
  const std::vector<std::string> parts = {"a", "Z",  "the", " ", " ",  "\n",     "\t", "'",     "s",
                                          "/", "12", ".",   "é", "你", "\u3000", "🙂", "\u0301"};
  std::string text;
  while (text.size() < bytes) text += parts[random() % parts.size()];
  return text;
}

TEST(Cuts, VectorsFindWhatThePlainLoopFinds) {
  std::mt19937 random(0);
  Joins joins;
  joins.add_token("a'é你 .");
  const std::vector<Pattern> patterns = {{Family::kGpt2}, {Family::kO200k}};
  for (const CutRule& rule :
       {sure_cuts(patterns), sure_cuts(std::span(patterns).last(1)), CutRule::by_vocabulary(&joins),
        CutRule::by_vocabulary(&joins, false)}) {
    for (int round = 0; round < 200; ++round) {
      const std::string made = mixed_text(random, 1 + (random() % (3 * kCutWindow)));
      // Without a terminator, so that a sanitizer sees any read past the end.
      const std::vector<char> bytes(made.begin(), made.end());
      const std::string_view text(bytes.data(), bytes.size());
      for (size_t begin = 0; begin < text.size(); begin += kCutWindow) {
        CutList fast;
        CutList plain;
        const size_t count = find_cuts(rule, text, begin, fast);
        ASSERT_EQ(count, find_cuts_plainly(rule, text, begin, plain));
        ASSERT_TRUE(std::equal(fast.begin(), fast.begin() + count, plain.begin()));
      }
    }
  }
}

TEST(Merges, ScanningAndTheHeapAgreeEvenOnTies) {
  std::mt19937 random(0);
  for (int round = 0; round < 500; ++round) {
    Merges merges;
    for (int i = 0; i < 25; ++i) merges.put(random() % 6, random() % 6, random() % 4, random() % 6);
    std::vector<uint32_t> scanned(1 + (random() % Merges::kMostScanned));
    for (uint32_t& symbol : scanned) symbol = random() % 6;
    std::vector<uint32_t> heaped = scanned;
    scanned.resize(merges.apply_by_scanning(scanned));
    heaped.resize(merges.apply_by_heap(heaped));
    ASSERT_EQ(scanned, heaped);
  }
}

TEST(Tokenizer, PackedTokensSpellTheirText) {
  std::vector<std::string> tokens(256);
  for (int byte = 0; byte < 256; ++byte) tokens[byte] = static_cast<char>(byte);
  tokens.insert(tokens.end(), {"th", "the", " the", "é", "12", "  "});
  std::string ranks;
  for (size_t rank = 0; rank < tokens.size(); ++rank) {
    ranks += arrow::util::base64_encode(tokens[rank]) + " " + std::to_string(rank) + "\n";
  }
  const Tokenizer tokenizer = Tokenizer::from_bytes(ranks, {.pattern = "gpt2"});
  EXPECT_EQ(tokenizer.encode("the the", {.eos = true}), (std::vector<uint32_t>{257, 258, 50256}));

  const ScratchFolder folder;
  std::mt19937 random(0);
  std::vector<Input> inputs;
  std::vector<std::string> texts;
  for (int i = 0; i < 12; ++i) {
    texts.push_back(mixed_text(random, 30'000));
    inputs.emplace_back(folder.write(std::to_string(i) + ".txt", texts.back()));
  }
  pack_text(inputs, folder.path("out"), {.split = "train", .tokenizer = tokenizer, .threads = 4});
  const auto rows = open(folder.path("out")).slice(0, std::ssize(texts));
  const auto lists = rows->GetColumnByName("tokens")->chunk(0);
  const std::vector<std::string_view> views(texts.begin(), texts.end());
  EXPECT_TRUE(lists->Equals(tokenizer.encode_batch(views)));
  for (const std::string& text : texts) {
    std::string spelled;
    for (const uint32_t id : tokenizer.encode(text)) spelled += tokens[id];
    EXPECT_EQ(spelled, text);
  }
}

}  // namespace
}  // namespace shardsmith::tokenizer
