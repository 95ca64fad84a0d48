#pragma once

// Properties of characters, in the Unicode versions of the reference tokenizers.

#include <cstdint>
#include <string>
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

/// Valid UTF-8 in Normalization Form C: the text itself, or else the contents of `storage`.
std::string_view to_nfc(std::string_view text, std::string& storage);

}  // namespace shardsmith::tokenizer
