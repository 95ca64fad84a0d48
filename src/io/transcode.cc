#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "io/reader.h"

namespace shardsmith::io {
namespace {

using namespace std::string_view_literals;

// Python's spellings, which people also type.
std::string iconv_name(const std::string& encoding) {
  std::string key = name_key(encoding);
  if (key == "utf8sig") return "UTF-8";
  if (key == "macroman") return "MACINTOSH";
  if (key.starts_with("latin") || key.starts_with("utf") || key.starts_with("euc")) return key;
  return encoding;
}

std::shared_ptr<void> open_converter(const std::string& encoding) {
  // A suffix such as //IGNORE would drop text.
  if (encoding.find('/') == std::string::npos) {
    auto* const handle = iconv_open("UTF-8", iconv_name(encoding).c_str());
    if (reinterpret_cast<intptr_t>(handle) != -1) return {handle, iconv_close};
  }
  fail<UsageError>("--encoding: '{}' is unknown; `iconv -l` lists the names", printable(encoding));
}

class Transcoder : public ByteStream {
 public:
  Transcoder(Reader input, const std::string& encoding)
      : input_(std::move(input)), encoding_(encoding), converter_(open_converter(encoding)) {}

  size_t read_some(std::span<char> buffer) override {
    char* to = buffer.data();
    size_t room = buffer.size();
    while (!input_.peek(1).empty()) {
      const std::string_view offered = input_.buffered();
      char* from = const_cast<char*>(offered.data());
      size_t left = offered.size();
      const bool failed = iconv(converter_.get(), &from, &left, &to, &room) == SIZE_MAX;
      const int code = errno;
      input_.consume(offered.size() - left);
      if (to != buffer.data()) break;
      if (failed && (code != EINVAL || !input_.extend())) {
        fail<DataError>("{}:{}: the text is not {}. Name its encoding with --encoding.",
                        input_.name(), line_, encoding_);
      }
    }
    // Some converters hold a letter back in case an accent follows.
    if (to == buffer.data()) iconv(converter_.get(), nullptr, nullptr, &to, &room);
    line_ += std::count(buffer.data(), to, '\n');
    return to - buffer.data();
  }

  int64_t file_position() const override { return input_.file_position(); }

 private:
  Reader input_;
  std::string encoding_;
  std::shared_ptr<void> converter_;
  int64_t line_ = 1;
};

struct Detected {
  std::string encoding;  // Empty for UTF-8.
  size_t mark_bytes = 0;
};

Detected detect(std::string_view head, const std::string& stated) {
  constexpr std::array<std::pair<std::string_view, const char*>, 5> kMarks = {{
      {"\xEF\xBB\xBF"sv, ""},
      {"\xFF\xFE\0\0"sv, "UTF-32LE"},
      {"\0\0\xFE\xFF"sv, "UTF-32BE"},
      {"\xFF\xFE"sv, "UTF-16LE"},
      {"\xFE\xFF"sv, "UTF-16BE"},
  }};
  for (const auto& [mark, encoding] : kMarks) {
    if (head.starts_with(mark)) return {encoding, mark.size()};
  }
  if (!stated.empty()) return {is_one_of(name_key(stated), {"utf8", "utf8sig"}) ? "" : stated};
  if (head.size() == 4 && (head[0] == 0) == (head[2] == 0) && (head[1] == 0) == (head[3] == 0)) {
    if (head[0] != 0 && head[1] == 0) return {"UTF-16LE"};
    if (head[0] == 0 && head[1] != 0) return {"UTF-16BE"};
  }
  return {};
}

}  // namespace

Reader transcoded(Reader reader, const std::string& encoding) {
  const Detected found = detect(reader.peek(4), encoding);
  reader.consume(found.mark_bytes);
  if (found.encoding.empty()) return reader;
  const std::string name = reader.name();
  return {std::make_unique<Transcoder>(std::move(reader), found.encoding), name};
}

std::string transcoded(std::string text, const std::string& name, const std::string& encoding) {
  const Detected found = detect(std::string_view(text).substr(0, 4), encoding);
  if (found.encoding.empty()) return std::move(text.erase(0, found.mark_bytes));
  Reader reader = transcoded(reader_of(text, name), encoding);
  return std::string(reader.peek(SIZE_MAX));
}

void check_encoding(const std::string& encoding) { open_converter(encoding); }

}  // namespace shardsmith::io
