#include "base/json_text.h"

#include <fmt/core.h>

#include "base/fail.h"
#include "base/sixteen_bytes.h"
#include "base/text.h"

namespace shardsmith {

void check_json_depth(std::string_view text) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      at += c == '\\' ? 1 : 0;
      continue;
    }
    depth += int{c == '[' || c == '{'} - int{c == ']' || c == '}'};
    if (depth > kDeepestDocument) {
      fail<DataError>("its JSON is nested deeper than the limit of {}", kDeepestDocument);
    }
  }
}

std::string as_utf8(std::string_view text) {
  return is_utf8(text) ? std::string(text) : printable(text, std::string::npos);
}

void append_json_string(std::string& json, std::string_view text) {
  if (!is_utf8(text)) return append_json_string(json, as_utf8(text));
  json += '"';
  for (size_t at = 0; at < text.size(); ++at) {
    const size_t start = at;
    for (size_t plain = 16; plain == 16 && at + 16 <= text.size(); at += plain) {
      const SixteenBytes bytes = load_sixteen(&text[at]);
      plain = first_true((bytes == '"') | (bytes == '\\') | (bytes < 0x20) | (bytes == 0x7F));
    }
    json += text.substr(start, at - start);
    if (at == text.size()) break;
    const char c = text[at];
    if (c == '"' || c == '\\') {
      json += '\\';
      json += c;
    } else if (c == '\n') {
      json += "\\n";
    } else if (static_cast<unsigned char>(c) < 0x20 || c == 0x7F) {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      json += c;
    }
  }
  json += '"';
}

}  // namespace shardsmith
