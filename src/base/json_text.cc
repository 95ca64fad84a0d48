#include "base/json_text.h"

#include <fmt/core.h>

#include "base/text.h"

namespace shardsmith {

std::string as_utf8(std::string_view text) {
  return is_utf8(text) ? std::string(text) : printable(text, std::string::npos);
}

void append_json_string(std::string& json, std::string_view text) {
  json += '"';
  for (const char c : as_utf8(text)) {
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
