#pragma once

// Properties of characters, in the Unicode versions of the reference tokenizers.

#include <cstdint>
#include <cstring>
#include <string_view>

namespace shardsmith::tokenizer {

/// General categories, as far as split patterns tell them apart. kSpace is White_Space.
enum class Category : uint8_t {
  kUpper,
  kLower,
  kCaseless,
  kMark,
  kNumber,
  kSpace,
  kOther,
  /// Unassigned to the split patterns, but a number to the Digits pre-tokenizer, which is newer.
  kLateNumber,
};

inline bool is_letter(Category category) { return category <= Category::kCaseless; }

/// Looks categories up. It is cheap to make and to copy.
class Categories {
 public:
  Categories();
  Category operator[](uint32_t code) const { return code < kTabled ? table_[code] : search(code); }

 private:
  static constexpr uint32_t kTabled = 0x20000;
  static Category search(uint32_t code);

  const Category* table_;
};

/// What the normalizers and pre-tokenizers of tokenizers ask of a character. Each is a bit.
enum class Trait : uint8_t {
  /// BERT's cleaning removes it.
  kUnclean = 1,
  /// BERT removes it as an accent.
  kNonspacing = 2,
  /// StripAccents removes it.
  kAccent = 4,
  kPunctuation = 8,
  kWord = 16,
  /// In the older Unicode that Punctuation has where it keeps matches together with anything.
  kOldPunctuation = 32,
  kWhite = 64,
  kHasLowerCase = 128,
};

/// Looks traits up. It is cheap to make and to copy.
class Traits {
 public:
  Traits();
  bool has(uint32_t code, Trait trait) const {
    return (table_[code] & static_cast<uint8_t>(trait)) != 0;
  }

 private:
  const uint8_t* table_;
};

/// Of a character that has one.
std::string_view lower_case_of(uint32_t code);

/// Where the ASCII from `at` on ends.
inline size_t skip_ascii(std::string_view text, size_t at) {
  for (uint64_t bytes = 0; at + sizeof bytes <= text.size(); at += sizeof bytes) {
    std::memcpy(&bytes, &text[at], sizeof bytes);
    if ((bytes & 0x8080808080808080) != 0) break;
  }
  while (at < text.size() && static_cast<uint8_t>(text[at]) < 0x80) ++at;
  return at;
}

}  // namespace shardsmith::tokenizer
