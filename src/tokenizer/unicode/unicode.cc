#include "tokenizer/unicode/unicode.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/utf8.h"
#include "tokenizer/unicode/runs.h"

namespace shardsmith::tokenizer {
namespace {

#include "tokenizer/unicode/categories.inc"

std::vector<uint8_t> all_traits() {
  std::vector<uint8_t> traits;
  traits.reserve(kCodeLimit);
  for_each_run(kTraitRuns, [&](uint32_t, uint32_t end, uint8_t bits) { traits.resize(end, bits); });
  const auto add = [&](uint32_t begin, uint32_t end, Trait trait) {
    for (uint32_t code = begin; code < end; ++code) traits[code] |= static_cast<uint8_t>(trait);
  };
  for_each_run(kCategoryRuns, [&](uint32_t begin, uint32_t end, uint8_t category) {
    if (static_cast<Category>(category) == Category::kSpace) add(begin, end, Trait::kWhite);
  });
  for_each_sequence(kLowerCases,
                    [&](uint32_t code, auto) { add(code, code + 1, Trait::kHasLowerCase); });
  return traits;
}

}  // namespace

Categories::Categories() {
  static const std::vector<Category> table = [] {
    std::vector<Category> result;
    for (size_t i = 0; result.size() < kTabled; ++i) {
      result.resize(kCategoryRuns[i + 1] >> 8, static_cast<Category>(kCategoryRuns[i] & 0xFF));
    }
    return result;
  }();
  table_ = table.data();
}

Category Categories::search(uint32_t code) {
  return static_cast<Category>(value_in(kCategoryRuns, code));
}

Traits::Traits() {
  static const std::vector<uint8_t> table = all_traits();
  table_ = table.data();
}

std::string_view lower_case_of(uint32_t code) {
  static const auto table = [] {
    std::unordered_map<uint32_t, std::string> result;
    for_each_sequence(kLowerCases, [&](uint32_t upper, auto parts) {
      for (const uint32_t part : parts) append_utf8(result[upper], part);
    });
    return result;
  }();
  return table.at(code);
}

}  // namespace shardsmith::tokenizer
