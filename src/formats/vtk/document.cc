#include "formats/vtk/document.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/numpy/byte_order.h"

namespace shardsmith::vtk {
namespace {

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

[[noreturn]] void fail_cut_off() { throw DataError("it is cut off or damaged"); }

template <typename T>
std::string parse_words(std::string_view text) {
  std::string bytes;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data(); (at = std::find_if_not(at, end, is_blank)) != end;) {
    heartbeat_at(bytes.size() / sizeof(T));
    T value{};
    auto [next, error] = std::from_chars(at + (*at == '+' ? 1 : 0), end, value);
    if constexpr (std::is_floating_point_v<T>) {
      if (long double wide = 0; error == std::errc::result_out_of_range) {
        error = std::from_chars(at + (*at == '+' ? 1 : 0), end, wide).ec;
        value = static_cast<T>(wide);
      }
    }
    if (error != std::errc() || (next != end && !is_blank(*next))) {
      fail<DataError>("'{}' is not a number of its type",
                      printable(std::string_view(at, std::find_if(at, end, is_blank)), 40));
    }
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
    at = next;
  }
  return bytes;
}

template <typename From, typename To>
std::string converted(std::string bytes) {
  if constexpr (sizeof(From) != sizeof(To)) {
    std::string wide(bytes.size() / sizeof(From) * sizeof(To), '\0');
    for (size_t i = 0; i < bytes.size() / sizeof(From); ++i) {
      From value;
      std::memcpy(&value, &bytes[i * sizeof(From)], sizeof(From));
      const To result = value;  // NOLINT(bugprone-signed-char-misuse)
      std::memcpy(&wide[i * sizeof(To)], &result, sizeof(To));
    }
    return wide;
  }
  return bytes;
}

// The first is the highest bit.
std::string unpack_bits(std::string_view bits, int64_t count) {
  if (count < 0 || std::ssize(bits) != (count + 7) / 8) fail_cut_off();
  std::string bytes(count, '\0');
  for (int64_t i = 0; i < count; ++i) {
    bytes[i] = static_cast<char>((static_cast<uint8_t>(bits[i / 8]) >> (7 - (i % 8))) & 1);
  }
  return bytes;
}

// Each ends with a NUL.
std::vector<std::string_view> texts_in(std::string_view bytes) {
  std::vector<std::string_view> texts;
  while (!bytes.empty()) {
    texts.push_back(bytes.substr(0, bytes.find('\0')));
    bytes.remove_prefix(std::min(bytes.size(), texts.back().size() + 1));
  }
  return texts;
}

}  // namespace

struct Document::Type {
  std::string_view name;
  int64_t bytes;
  std::string_view dtype;
  std::string (*parse)(std::string_view);
  std::string (*convert)(std::string);

  template <typename From, typename To = From>
  static constexpr Type of(std::string_view name, std::string_view dtype) {
    return {name, sizeof(From), dtype, parse_words<From>, converted<From, To>};
  }

  static const Type& named(std::string_view name) {
    static constexpr std::array kTypes = {
        of<float>("Float32", "<f4"),          of<double>("Float64", "<f8"),
        of<int8_t, int32_t>("Int8", "<i4"),   of<uint8_t, int32_t>("UInt8", "<i4"),
        of<int16_t, int32_t>("Int16", "<i4"), of<uint16_t, int32_t>("UInt16", "<i4"),
        of<int32_t>("Int32", "<i4"),          of<uint32_t, int64_t>("UInt32", "<i8"),
        of<int64_t>("Int64", "<i8"),          of<uint64_t>("UInt64", "<u8"),
        of<uint8_t, int32_t>("Bit", "<i4"),   of<int32_t>("String", "|S1")};
    const auto* const found = std::ranges::find(kTypes, name, &Type::name);
    if (found == kTypes.end()) fail<DataError>("VTK has no type '{}'", printable(name));
    return *found;
  }
};

// Raw bytes, or base64. An array's sizes and its values may be encoded apart, each with its own
// padding, which a decoder for whole texts refuses.
class Document::Stream {
 public:
  Stream(std::string_view text, bool is_base64) : text_(text), is_base64_(is_base64) {}

  std::string take(int64_t count) {
    if (count > std::ssize(text_) + std::ssize(ahead_)) fail_cut_off();
    if (!is_base64_) return std::string(std::exchange(text_, text_.substr(count)).substr(0, count));
    std::string bytes = std::move(ahead_);
    int64_t filled = std::ssize(bytes);
    bytes.resize(std::max(count, filled) + 3);
    while (filled < count) filled += decode_group(&bytes[filled]);
    ahead_ = bytes.substr(count, filled - count);
    bytes.resize(count);
    return bytes;
  }

 private:
  // Four characters give up to three bytes.
  int decode_group(char* to) {
    static constexpr auto kDigits = [] {
      std::array<int8_t, 256> digits{};
      digits.fill(-1);
      for (int8_t value = 0;
           const uint8_t c :
           std::string_view("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")) {
        digits[c] = value++;
      }
      return digits;
    }();
    uint32_t bits = 0;
    int digits = 0;
    for (int taken = 0; taken < 4; text_.remove_prefix(1)) {
      if (text_.empty()) fail_cut_off();
      if (const int8_t digit = kDigits[static_cast<uint8_t>(text_[0])]; digit >= 0) {
        if (digits++ != taken) fail_cut_off();
        bits |= static_cast<uint32_t>(digit) << (18 - (6 * taken++));
      } else if (text_[0] == '=' && digits >= 2) {
        ++taken;
      } else if (!is_blank(text_[0])) {
        fail_cut_off();
      }
    }
    for (int i = 0; i < 3; ++i) to[i] = static_cast<char>(bits >> (16 - (8 * i)));
    return digits - 1;
  }

  std::string_view text_;
  bool is_base64_;
  std::string ahead_;
};

int64_t count_in(pugi::xml_node element, const char* attribute) {
  const auto count = parse_number<int64_t>(trim(element.attribute(attribute).value()));
  if (!count || *count < 0 || *count > int64_t{1} << 48) {
    fail<DataError>("the {} of its {} is not a count", attribute, printable(element.name()));
  }
  return *count;
}

std::vector<int64_t> DataArray::integers() const {
  if (!is_one_of(dtype, {"<i4", "<i8", "<u8"})) {
    fail<DataError>("its array '{}' is not of integers", printable(name));
  }
  const std::string wide = dtype == "<i4" ? converted<int32_t, int64_t>(bytes) : "";
  const std::string& words = dtype == "<i4" ? wide : bytes;
  std::vector<int64_t> numbers(words.size() / 8);
  words.copy(reinterpret_cast<char*>(numbers.data()), words.size());
  return numbers;
}

Document::Document(std::string_view contents) : allowance_(kMostExpansion * std::ssize(contents)) {
  // Appended data follows an underscore, and need not be valid XML.
  std::string head;
  if (const size_t tag = contents.find("<AppendedData"); tag != std::string_view::npos) {
    const size_t end = contents.find('>', tag);
    const size_t start = contents.find('_', end);
    if (start != std::string_view::npos) {
      appended_ = contents.substr(start + 1);
      contents = head.append(contents.substr(0, end + 1)).append("</AppendedData></VTKFile>");
    }
  }
  const pugi::xml_parse_result parsed = xml_.load_buffer(contents.data(), contents.size());
  if (!parsed) {
    fail<DataError>("it is not a whole VTK XML file: {} at byte {}",
                    ascii_lower(parsed.description()), parsed.offset);
  }
  root_ = xml_.child("VTKFile");
  if (!body())
    throw DataError("it has no VTKFile element with contents of the type that it states");
  const std::string_view order = root_.attribute("byte_order").as_string("LittleEndian");
  is_big_endian_ = order == "BigEndian";
  if (!is_big_endian_ && order != "LittleEndian") {
    fail<DataError>("its byte_order is '{}', which VTK does not have", printable(order));
  }
}

void Document::spend(int64_t bytes) {
  if (bytes > allowance_) {
    fail<DataError>("the file's arrays would be over {} times its size", kMostExpansion);
  }
  allowance_ -= bytes;
}

int64_t Document::read_size(Stream& stream) const {
  const std::string_view type = root_.attribute("header_type").as_string("UInt32");
  if (!is_one_of(type, {"UInt32", "UInt64"})) {
    fail<DataError>("VTK has no header_type '{}'", printable(type));
  }
  std::string bytes = stream.take(type == "UInt32" ? 4 : 8);
  if (is_big_endian_) std::ranges::reverse(bytes);
  uint64_t size = 0;
  bytes.copy(reinterpret_cast<char*>(&size), bytes.size());
  if (size > uint64_t{1} << 48) fail_cut_off();
  return static_cast<int64_t>(size);
}

// Plain bytes follow their size. Compressed ones follow the number of blocks, the size of a block,
// that of the last if it is shorter, and each block's compressed size.
std::string Document::read_binary(Stream stream) {
  const std::string_view compressor = root_.attribute("compressor").value();
  if (compressor.empty()) {
    std::string bytes = stream.take(read_size(stream));
    spend(std::ssize(bytes));
    return bytes;
  }
  if (!is_one_of(compressor, {"vtkZLibDataCompressor", "vtkLZ4DataCompressor"})) {
    fail<DataError>("it is compressed by {}, which is not read. Save it with zlib or LZ4.",
                    printable(compressor));
  }
  const Codec codec = compressor == "vtkLZ4DataCompressor" ? Codec::kLz4 : Codec::kZlib;
  const int64_t blocks = read_size(stream);
  if (blocks == 0) return "";
  const int64_t block = read_size(stream);
  const int64_t last = read_size(stream);
  std::vector<int64_t> sizes;
  int64_t total = 0;
  const auto size_of = [&](int64_t i) { return i == blocks - 1 && last > 0 ? last : block; };
  for (int64_t i = 0; i < blocks; ++i) {
    sizes.push_back(read_size(stream));
    spend(size_of(i) + 8);
    total += size_of(i);
  }
  std::string bytes(total + kDecodingSlack, '\0');
  for (int64_t i = 0, at = 0; i < blocks; at += size_of(i++), heartbeat()) {
    const std::span<char> room = std::span(bytes).subspan(at, size_of(i));
    if (codecs_.decode(codec, stream.take(sizes[i]), room) != size_of(i)) fail_cut_off();
  }
  bytes.resize(total);
  return bytes;
}

std::string Document::read_values(pugi::xml_node element, const Type& type, int64_t count) {
  const std::string_view format = element.attribute("format").as_string("ascii");
  std::string text;
  for (const pugi::xml_node child : element.children()) text.append(child.value()).push_back(' ');
  if (format == "ascii") {
    std::string bytes = type.parse(text);
    if (type.name != "String") return bytes;
    // A character's code may be written with a sign or without.
    for (size_t i = 0; i < bytes.size() / 4; ++i) bytes[i] = bytes[4 * i];
    return bytes.substr(0, bytes.size() / 4);
  }
  std::string bytes;
  if (format == "appended") {
    const int64_t offset = count_in(element, "offset");
    if (offset > std::ssize(appended_)) fail_cut_off();
    const std::string_view encoding = root_.child("AppendedData").attribute("encoding").value();
    bytes = read_binary({appended_.substr(offset), encoding != "raw"});
  } else if (format != "binary") {
    fail<DataError>("VTK has no format '{}'", printable(format));
  } else if (!std::ranges::all_of(text, is_blank)) {
    bytes = read_binary({text, true});
  }
  if (type.name == "Bit") return unpack_bits(bytes, count);
  if (type.name == "String") return bytes;
  if (std::ssize(bytes) % type.bytes != 0) fail_cut_off();
  if (is_big_endian_) swap_words(bytes, type.bytes);
  return bytes;
}

DataArray Document::read(pugi::xml_node element, int64_t tuples) {
  DataArray array{element.attribute("Name").value()};
  try {
    const Type& type = Type::named(element.attribute("type").value());
    if (!trim(element.attribute("NumberOfComponents").value()).empty()) {
      array.components = std::max<int64_t>(count_in(element, "NumberOfComponents"), 1);
    }
    if (array.components > kMostComponents) {
      fail<DataError>("it has more than {} components", kMostComponents);
    }
    if (tuples < 0 && type.name == "Bit") tuples = count_in(element, "NumberOfTuples");
    array.dtype = type.dtype;
    array.bytes = type.convert(read_values(element, type, tuples * array.components));
    if (type.name == "String") {
      const std::string joined = std::exchange(array.bytes, {});
      const std::vector<std::string_view> texts = texts_in(joined);
      size_t width = texts.size() == 1 && tuples < 0 ? 1 : 32;
      for (const std::string_view text : texts) width = std::max(width, text.size());
      for (const std::string_view text : texts) {
        spend(static_cast<int64_t>(width));
        array.bytes.append(text).append(width - text.size(), ' ');
      }
      array.components *= static_cast<int64_t>(width);
    }
    if (std::ssize(array.bytes) % array.tuple_bytes() != 0 ||
        (tuples >= 0 && array.tuples() != tuples)) {
      fail<DataError>("it has {} values, and should have {} times {}",
                      std::ssize(array.bytes) / array.item_bytes(),
                      tuples < 0 ? array.tuples() + 1 : tuples, array.components);
    }
  } catch (const DataError& error) {
    fail<DataError>("the array '{}' of its {}: {}", printable(array.name),
                    printable(element.parent().name()), error.what());
  }
  return array;
}

}  // namespace shardsmith::vtk
