#include "formats/zarr/document.h"

#include <array>
#include <cmath>

namespace shardsmith::zarr {
namespace {

constexpr std::array<std::string_view, 3> kBareWords = {"NaN", "Infinity", "-Infinity"};
// While it is parsed, a bare word is a string that starts with two of Unicode's noncharacters.
constexpr std::string_view kBareMark = "\xEF\xB7\x90\xEF\xB7\xAF";

std::string with_words_quoted(std::string_view text) {
  std::string quoted;
  size_t done = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') in_string = !in_string;
    if (in_string) {
      at += text[at] == '\\' ? 1 : 0;
      continue;
    }
    for (const std::string_view word : kBareWords) {
      if (text[at] != word[0] || !text.substr(at).starts_with(word)) continue;
      quoted += fmt::format("{}\"{}{}\"", text.substr(done, at - done), kBareMark, word);
      done = at + word.size();
      at = done - 1;
      break;
    }
  }
  return quoted += text.substr(done);
}

void restore_words(Document& value) {
  if (value.is_structured()) {
    for (Document& part : value) restore_words(part);
  } else if (const auto* const text = value.get_ptr<const std::string*>();
             text != nullptr && text->starts_with(kBareMark)) {
    value = std::strtod(text->c_str() + kBareMark.size(), nullptr);
  }
}

void append_value(std::string& text, const Document& value) {
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    const double number = value;
    text += kBareWords[std::isnan(number) ? 0 : number > 0 ? 1 : 2];
    return;
  }
  if (!value.is_structured()) {
    text += value.dump(-1, ' ', false, Document::error_handler_t::replace);
    return;
  }
  text += value.is_object() ? '{' : '[';
  for (auto part = value.begin(); part != value.end(); ++part) {
    if (part != value.begin()) text += ", ";
    if (value.is_object()) {
      append_json_string(text, part.key());
      text += ": ";
    }
    append_value(text, *part);
  }
  text += value.is_object() ? '}' : ']';
}

}  // namespace

Document parse_document(std::string_view text) {
  const std::string quoted = with_words_quoted(text);
  Document document = reading_metadata([&] { return parse_json<Document>(quoted); });
  if (!document.is_object()) throw DataError("its metadata is damaged: it is not a JSON object");
  if (quoted.size() > text.size()) restore_words(document);
  return document;
}

std::string document_text(const Document& document) {
  std::string text;
  append_value(text, document);
  return text;
}

const Document& member(const Document& object, std::string_view key) {
  static const Document& none = *new Document();
  const auto found = object.find(key);
  return found != object.end() ? *found : none;
}

Extension extension_in(const Document& value) {
  return {(value.is_string() ? value : value.at("name")).get<std::string>(),
          member(value, "configuration")};
}

}  // namespace shardsmith::zarr
