#pragma once

#include <cstddef>
#include <string_view>

namespace shardsmith::tokenizer {

/// Where the extended grapheme cluster that starts at `at` ends (Unicode Standard Annex 29).
size_t grapheme_end(std::string_view text, size_t at);

}  // namespace shardsmith::tokenizer
