#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace shardsmith::tokenizer {

enum class Form : uint8_t { kNfc, kNfd, kNfkc, kNfkd };

/// Valid UTF-8 in a normalization form: the text itself, or else the contents of `storage`.
std::string_view to_form(Form form, std::string_view text, std::string& storage);

}  // namespace shardsmith::tokenizer
