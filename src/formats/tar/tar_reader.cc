// A member is a 512-byte header and its contents, padded to a whole block; blocks of zeros end the
// archive. Long names and large sizes come in a member of their own, just before the one that they
// describe. The layout is that of POSIX pax and the GNU tar manual.

#include "formats/tar/tar_reader.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"

namespace shardsmith {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kLongestExtendedHeader = 1 << 20;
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

struct Overrides {
  std::optional<std::string> name;
  std::optional<int64_t> size;
  bool sparse = false;
};

// Records are "<length> <key>=<value>\n". Returns false if they are not.
bool read_pax(std::string_view records, Overrides& overrides) {
  while (!records.empty()) {
    const size_t space = records.find(' ');
    const auto length = parse_number<size_t>(records.substr(0, space));
    if (!length || space >= records.size() || *length < space + 2 || *length > records.size()) {
      return false;
    }
    const std::string_view record = records.substr(space + 1, *length - space - 2);
    if (record.starts_with("path=")) overrides.name = record.substr(5);
    if (record.starts_with("GNU.sparse.")) overrides.sparse = true;
    if (record.starts_with("size=")) {
      overrides.size = parse_number<int64_t>(record.substr(5));
      if (!overrides.size || *overrides.size < 0 || *overrides.size >> 56 != 0) return false;
    }
    records.remove_prefix(*length);
  }
  return true;
}

}  // namespace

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
  pass(std::exchange(unread_, 0), &contents);
  return contents;
}

std::optional<TarMember> TarReader::next() {
  Overrides overrides;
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
    input_.consume(kTarBlockBytes);

    const bool describes_next = "xgLK"sv.find(type) != std::string_view::npos;
    if (!describes_next) {
      member.name = overrides.name.value_or(member.name);
      member.size = "123456"sv.find(type) != std::string_view::npos
                        ? 0
                        : overrides.size.value_or(member.size);
      member.is_plain_file = (type == '0' || type == '\0' || type == '7') && !overrides.sparse;
      overrides = {};
      last_name_ = member.name;
    }
    unread_ = member.size;
    padding_ = (kBlock - (member.size % kBlock)) % kBlock;
    if (describes_next) {
      if (member.size > kLongestExtendedHeader) damaged("has a damaged header");
      if (type == 'L') overrides.name = until_nul(read());
      if (type == 'x' && !read_pax(read(), overrides)) damaged("has a damaged header");
    } else if (type != '5' && type != 'V' && !member.name.ends_with('/')) {
      return member;
    }
  }
}

}  // namespace shardsmith
