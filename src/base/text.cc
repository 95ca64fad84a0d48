#include "base/text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/utf8.h"

namespace shardsmith {
namespace {

// The length of the UTF-8 character that starts the text, or zero if there is none.
size_t character_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = 2 + size_t{lead >= 0xE0} + size_t{lead >= 0xF0};
  return length <= text.size() && is_utf8(text.substr(0, length)) ? length : 0;
}

bool is_control(std::string_view character) {
  const auto lead = static_cast<unsigned char>(character[0]);
  return lead < 0x20 || lead == 0x7F ||
         (lead == 0xC2 && static_cast<unsigned char>(character[1]) < 0xA0);
}

// Unicode's Bidi_Control, and its separators of lines and paragraphs, which end a direction's run.
bool sets_direction(char32_t code) {
  return code == 0x61C || code == 0x200E || code == 0x200F || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string unicode_escape(char32_t code) { return fmt::format("\\u{:04x}", uint32_t{code}); }

std::string escape(char byte) {
  if (byte == '\n') return "\\n";
  if (byte == '\r') return "\\r";
  if (byte == '\t') return "\\t";
  return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
}

}  // namespace

std::string ascii_lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string_view> runs_of_letters(std::string_view text) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
  std::vector<std::string_view> words;
  for (size_t at = 0; (at = text.find_first_of(kLetters, at)) != std::string_view::npos;) {
    words.push_back(text.substr(at, text.find_first_not_of(kLetters, at) - at));
    at += words.back().size();
  }
  return words;
}

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

std::string printable(std::string_view text, size_t limit, Lines lines) {
  std::string result;
  while (!text.empty()) {
    if (result.size() >= limit) return result + "...";
    const size_t length = character_length(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    if (length == 0 || (is_control(character) && (character != "\n" || lines == Lines::kEscaped))) {
      for (const char byte : character) result += escape(byte);
    } else if (length > 1 && sets_direction(character_at(character, 0).code)) {
      result += unicode_escape(character_at(character, 0).code);
    } else {
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::string with_unicode_escapes(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = character_length(text);
    const std::string_view character = text.substr(0, std::max<size_t>(length, 1));
    const char32_t code = length > 0 ? character_at(character, 0).code : 0;
    if ((code >= 0x7F && code < 0xA0) || sets_direction(code)) {
      result += unicode_escape(code);
    } else {
      result += character;
    }
    text.remove_prefix(character.size());
  }
  return result;
}

std::string shell_quoted(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,%";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(text);
  }
  std::string result = "'";
  for (const char c : printable(text, std::string::npos)) {
    result += c == '\'' ? "'\\''" : std::string(1, c);
  }
  return result + "'";
}

std::string quoted_list(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 30;
  std::string result;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == kMostShown) return fmt::format("{} and {} more", result, names.size() - i);
    result += fmt::format("{}'{}'", i > 0 ? ", " : "", printable(names[i], 60));
  }
  return result;
}

std::string name_key(std::string_view name) {
  std::string key = ascii_lower(trim(name));
  std::erase_if(key, [](char c) { return c == ' ' || c == '-' || c == '_'; });
  return key;
}

std::string extension_of(std::string_view path) {
  const size_t at = path.find_last_of("./");
  if (at == std::string_view::npos || path[at] != '.') return {};
  return ascii_lower(path.substr(at + 1));
}

}  // namespace shardsmith
