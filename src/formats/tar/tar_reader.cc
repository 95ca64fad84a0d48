// A member is a 512-byte header and its contents, padded to a whole block; blocks of zeros end the
// archive. Long names and large sizes come in a member of their own, just before the one that they
// describe. The layout is that of POSIX pax and the GNU tar manual.
//
// A sparse file is stored without its holes. Its map of offsets and lengths is in its header and in
// blocks after that (old GNU), in pax records (0.0 and 0.1), or at the start of its contents (1.0).

#include "formats/tar/tar_reader.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"

namespace shardsmith {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kLongestExtendedHeader = 64 << 20;
constexpr std::string_view kSparsePrefix = "GNU.sparse.";
constexpr auto kBlock = static_cast<int64_t>(kTarBlockBytes);

std::string_view until_nul(std::string_view field) { return field.substr(0, field.find('\0')); }

// Octal digits or, after a first byte of 0x80, a big-endian number.
std::optional<int64_t> number_in(std::string_view field) {
  const bool binary = field[0] == '\x80';
  int64_t value = 0;
  for (const char c : binary ? field.substr(1) : trim(until_nul(field))) {
    if (value >> 48 != 0 || (!binary && (c < '0' || c > '7'))) return std::nullopt;
    value = binary ? (value * 256) + static_cast<uint8_t>(c) : (value * 8) + (c - '0');
  }
  return value;
}

std::string name_in(std::string_view header) {
  const std::string_view prefix =
      header.substr(257, 6) == "ustar\0"sv ? until_nul(header.substr(345, 155)) : "";
  return fmt::format("{}{}{}", prefix, prefix.empty() ? "" : "/", until_nul(header.substr(0, 100)));
}

}  // namespace

struct TarReader::Overrides {
  std::optional<std::string> name;
  std::optional<int64_t> size;
  std::optional<SparseMap> sparse;
  std::optional<std::string> sparse_name;
  std::optional<int64_t> whole_size;
  bool map_leads = false;

  // Records are "<length> <key>=<value>\n". Returns false if they are not.
  bool read_pax(std::string_view records) {
    while (!records.empty()) {
      const size_t space = records.find(' ');
      const auto length = parse_number<size_t>(records.substr(0, space));
      if (!length || space >= records.size() || *length < space + 2 || *length > records.size()) {
        return false;
      }
      const std::string_view record = records.substr(space + 1, *length - space - 2);
      const std::string_view key = record.substr(0, record.find('='));
      const std::string_view value = record.substr(std::min(key.size() + 1, record.size()));
      if (key == "path") name = value;
      if (key.starts_with(kSparsePrefix)) read_sparse(key.substr(kSparsePrefix.size()), value);
      if (key == "size") {
        size = parse_number<int64_t>(value);
        if (!size || *size < 0 || *size >> 56 != 0) return false;
      }
      records.remove_prefix(*length);
    }
    return true;
  }

  void read_sparse(std::string_view key, std::string_view value) {
    SparseMap& map = sparse ? *sparse : sparse.emplace();
    if (key == "name") sparse_name = value;
    if (key == "size" || key == "realsize") whole_size = parse_number<int64_t>(value);
    if (key == "offset" || key == "numbytes") map.add(parse_number<int64_t>(value));
    if (key == "major") map_leads = value == "1";
    if (key == "major" && value != "0" && value != "1") map.add(std::nullopt);
    while (key == "map" && !value.empty()) {
      const std::string_view number = value.substr(0, value.find(','));
      map.add(parse_number<int64_t>(number));
      value.remove_prefix(std::min(number.size() + 1, value.size()));
    }
  }
};

bool is_tar(std::string_view head) {
  if (head.size() < kTarBlockBytes) return false;
  // The checksum counts its own field as spaces. Old programs summed signed bytes.
  int64_t as_unsigned = 0;
  int64_t as_signed = 0;
  for (size_t i = 0; i < kTarBlockBytes; ++i) {
    const char c = i >= 148 && i < 156 ? ' ' : head[i];
    as_unsigned += static_cast<uint8_t>(c);
    as_signed += static_cast<int8_t>(c);
  }
  const auto stated = number_in(head.substr(148, 8));
  return stated == as_unsigned || stated == as_signed;
}

void TarReader::damaged(std::string_view cause) const {
  fail<DataError>(
      "{}: the tar archive {}{}", input_.name(), cause,
      last_name_.empty() ? "" : fmt::format(", at or after '{}'", printable(last_name_)));
}

void TarReader::pass(int64_t bytes, std::string* into) {
  while (bytes > 0) {
    if (input_.peek(1).empty()) damaged("is cut off");
    const std::string_view part = input_.buffered().substr(0, bytes);
    if (into != nullptr) *into += part;
    input_.consume(part.size());
    bytes -= std::ssize(part);
  }
}

std::string TarReader::read() {
  std::string contents;
  contents.reserve(std::min<int64_t>(unread_, 64 << 20));
  const int64_t stored = std::exchange(unread_, 0);
  if (const std::optional<SparseMap> map = std::exchange(sparse_, std::nullopt)) {
    for (const auto [offset, length] : map->extents()) {
      contents.resize(offset);
      pass(length, &contents);
    }
    contents.resize(whole_size_);
  } else {
    pass(stored, &contents);
  }
  return contents;
}

// The header has 4 pairs of 12-byte numbers from byte 386, and each further block 21 from its
// start. The byte after them says whether another block follows.
void TarReader::read_old_sparse_map(std::string block, Overrides& overrides) {
  SparseMap& map = overrides.sparse.emplace();
  // Other programs' sparse files have another layout.
  if (block.compare(257, 8, "ustar  \0"sv) != 0) return;
  overrides.whole_size = number_in(std::string_view(block).substr(483, 12));
  for (size_t at = 386, end = 482;; at = 0, end = 504) {
    for (; at < end; at += 12) map.add(number_in(std::string_view(block).substr(at, 12)));
    if (block[end] == '\0') return;
    block.clear();
    pass(kBlock, &block);
  }
}

// Lines of decimal numbers, padded to a whole block: the count of pairs, and then those.
void TarReader::read_leading_sparse_map(SparseMap& map) {
  std::string text;
  const auto next_number = [&]() -> std::optional<int64_t> {
    if (text.find('\n') == std::string::npos && unread_ >= kBlock) {
      unread_ -= kBlock;
      pass(kBlock, &text);
    }
    const size_t end = text.find('\n');
    if (end == std::string::npos) return std::nullopt;
    const auto number = parse_number<int64_t>(std::string_view(text).substr(0, end));
    text.erase(0, end + 1);
    return number;
  };
  const int64_t pairs = next_number().value_or(-1);
  if (pairs < 0) map.add(std::nullopt);
  for (int64_t i = 0; i / 2 < pairs && map.is_sound(); ++i) map.add(next_number());
}

std::optional<TarMember> TarReader::next() {
  Overrides overrides;
  sparse_.reset();
  for (bool after_end_mark = false;;) {
    pass(std::exchange(unread_, 0) + std::exchange(padding_, 0), nullptr);
    const std::string_view header = input_.peek(kTarBlockBytes);
    if (header.find_first_not_of('\0') == std::string_view::npos) {
      if (header.empty() && after_end_mark) return std::nullopt;
      if (header.empty()) damaged("is cut off");
      input_.consume(header.size());
      after_end_mark = true;
      continue;
    }
    after_end_mark = false;
    if (header.size() < kTarBlockBytes) damaged("is cut off");
    const auto size = number_in(header.substr(124, 12));
    if (!is_tar(header) || !size) damaged("has a damaged header");
    const char type = header[156];
    TarMember member{.name = name_in(header), .size = *size};
    std::string sparse_header(type == 'S' ? header : "");
    input_.consume(kTarBlockBytes);
    if (type == 'S') read_old_sparse_map(std::move(sparse_header), overrides);

    const bool describes_next = "xgLK"sv.find(type) != std::string_view::npos;
    if (!describes_next) {
      member.name = overrides.sparse_name.value_or(overrides.name.value_or(member.name));
      member.size = "123456"sv.find(type) != std::string_view::npos
                        ? 0
                        : overrides.size.value_or(member.size);
      member.is_plain_file = "07S\0"sv.find(type) != std::string_view::npos;
      last_name_ = member.name;
    }
    unread_ = member.size;
    padding_ = (kBlock - (member.size % kBlock)) % kBlock;
    if (describes_next) {
      if (member.size > kLongestExtendedHeader) damaged("has a header of over 64 MiB");
      if (type == 'L') overrides.name = until_nul(read());
      if (type == 'x' && !overrides.read_pax(read())) damaged("has a damaged header");
      continue;
    }
    if (type == '5' || type == 'V' || member.name.ends_with('/')) {
      overrides = {};
      continue;
    }
    if (overrides.sparse && member.is_plain_file) {
      if (overrides.map_leads) read_leading_sparse_map(*overrides.sparse);
      whole_size_ = overrides.whole_size.value_or(-1);
      member.is_plain_file = overrides.sparse->fits(unread_, whole_size_);
      if (member.is_plain_file) {
        member.size = whole_size_;
        sparse_ = std::move(overrides.sparse);
      }
    }
    return member;
  }
}

}  // namespace shardsmith
