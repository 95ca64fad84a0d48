#pragma once

#include <string>
#include <string_view>

namespace shardsmith {

/// Appends the text as a JSON string. Bytes that are not UTF-8 are spelled out, as in `\xff`.
void append_json_string(std::string& json, std::string_view text);

constexpr int kDeepestDocument = 100;
/// Throws DataError if the text's brackets are nested deeper than that.
void check_json_depth(std::string_view text);

/// The text, with any bytes that are not UTF-8 spelled out.
std::string as_utf8(std::string_view text);

}  // namespace shardsmith
