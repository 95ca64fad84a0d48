// The magic, the number of records, and lists of dimensions, attributes and variables. A list is a
// tag and a count. Numbers are big-endian, and names and values are padded to four bytes.

#include "formats/netcdf/header.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/json_text.h"
#include "formats/attribute.h"
#include "formats/checked_bytes.h"
#include "formats/numpy/byte_order.h"

namespace shardsmith::netcdf {
namespace {

constexpr uint64_t kMostListed = 1 << 16;
constexpr uint64_t kLongestName = 1024;
enum Tag : uint8_t { kDimensions = 10, kVariables = 11, kAttributes = 12 };

[[noreturn]] void damaged() { throw DataError("its NetCDF header is damaged"); }

int64_t padded(int64_t bytes) { return divide_up(bytes, 4) * 4; }

class HeaderReader {
 public:
  explicit HeaderReader(const io::SparseCopy& file) : file_(file), version_(take(4)[3]) {}

  Header read() {
    const uint64_t records = number(count_bytes());
    for (uint64_t i = list(kDimensions); i > 0; --i) {
      std::string own = name();
      dimensions_.emplace_back(std::move(own), count());
    }
    Header header{attributes()};
    for (uint64_t i = list(kVariables); i > 0; --i) header.variables.push_back(variable());
    const bool is_streamed = records == UINT64_MAX >> (64 - (8 * count_bytes()));
    place_records(header.variables, is_streamed ? std::nullopt : std::optional(in_range(records)));
    for (const Variable& one : header.variables) {
      if (one.offset < position_ && volume(one.shape) > 0) damaged();
    }
    return header;
  }

 private:
  std::string_view take(int64_t bytes) {
    if (bytes > file_.file().size() - position_) throw DataError("its NetCDF header is cut off");
    if (bytes > kMostHeaderBytes - position_)
      throw DataError("its NetCDF header is longer than the limit of 64 MiB");
    position_ += bytes;
    return file_.view(position_ - bytes, bytes);
  }
  std::string_view take_padded(int64_t bytes) { return take(padded(bytes)).substr(0, bytes); }
  uint64_t number(int64_t width) { return CheckedBytes<damaged>(take(width)).big(0, width); }
  static int64_t in_range(uint64_t value) {
    if (value >> 60 != 0) damaged();
    return static_cast<int64_t>(value);
  }
  int64_t count_bytes() const { return version_ == 5 ? 8 : 4; }
  int64_t count() { return in_range(number(count_bytes())); }

  uint64_t list(Tag tag) {
    heartbeat();
    const uint64_t found = number(4);
    const uint64_t length = count();
    if (found != tag && (found != 0 || length != 0)) damaged();
    if (length > kMostListed)
      fail<DataError>("a list in its NetCDF header passes the limit of {} entries", kMostListed);
    return length;
  }

  std::string name() {
    const int64_t length = count();
    if (std::cmp_greater(length, kLongestName)) damaged();
    const std::string_view text = take_padded(length);
    return as_utf8(text.substr(0, text.find('\0')));
  }

  Dtype type() {
    constexpr std::array kTypes = {"i1", "S1",  ">i2", ">i4", ">f4", ">f8",
                                   "u1", ">u2", ">u4", ">i8", ">u8"};
    const uint64_t code = number(4);
    if (code < 1 || code > (version_ == 5 ? kTypes.size() : 6)) damaged();
    return parse_dtype(kTypes[code - 1]);
  }

  Attributes attributes() {
    Attributes all;
    for (uint64_t i = list(kAttributes); i > 0; --i) {
      std::string& packed = all[name()];
      Dtype dtype = type();
      const Shape shape = {count()};
      std::string bytes(take_padded(volume(shape, dtype.bytes)));
      if (dtype.kind == 'S') {
        bytes.resize(bytes.find_last_not_of('\0') + 1);
        packed = pack_attribute(Texts{{}, {std::move(bytes)}});
        continue;
      }
      swap_words(bytes, dtype.bytes);
      dtype.big_endian = false;
      packed =
          pack_attribute(TypedValues{dtype, shape[0] == 1 ? Shape() : shape, std::move(bytes)});
    }
    return all;
  }

  Variable variable() {
    Variable found{name()};
    const int64_t rank = count();
    if (std::cmp_greater(rank, kMostAxes)) fail<DataError>("it has more than {} axes", kMostAxes);
    for (int64_t axis = 0; axis < rank; ++axis) {
      const int64_t id = count();
      if (id >= std::ssize(dimensions_)) damaged();
      const auto& [dimension, length] = dimensions_[id];
      // The dimension of records is listed with the length zero, and can only come first.
      if (length == 0 && axis > 0) damaged();
      found.has_records = found.has_records || length == 0;
      found.dims.push_back(dimension);
      found.shape.push_back(length);
      name_bytes_ += std::ssize(dimension);
    }
    if (name_bytes_ > kMostHeaderBytes) damaged();
    found.attributes = attributes();
    found.dtype = type();
    // Its size as the header has it is wrong from 4 GiB on.
    take(count_bytes());
    found.offset = in_range(number(version_ == 1 ? 4 : 8));
    volume(found.shape, found.dtype.bytes);
    found.strides = strides_of(found.shape, found.dtype.bytes);
    return found;
  }

  // A file that was streamed does not count its records, and has as many as are whole.
  void place_records(std::vector<Variable>& variables, std::optional<int64_t> records) const {
    int64_t record_bytes = 0;
    int64_t last_bytes = 0;
    int64_t start = INT64_MAX;
    for (const Variable& one : variables) {
      if (!one.has_records) continue;
      last_bytes = one.strides[0];
      record_bytes = in_range(record_bytes + padded(last_bytes));
      start = std::min(start, one.offset);
    }
    if (record_bytes == 0) return;
    // The records of a single variable are not padded.
    if (record_bytes == padded(last_bytes)) record_bytes = last_bytes;
    const int64_t whole = std::max<int64_t>(file_.file().size() - start, 0) / record_bytes;
    in_range(volume(Shape{records.value_or(whole), record_bytes}));
    for (Variable& one : variables) {
      if (!one.has_records) continue;
      one.shape[0] = records.value_or(whole);
      one.strides[0] = record_bytes;
    }
  }

  const io::SparseCopy& file_;
  int64_t position_ = 0;
  char version_;
  std::vector<std::pair<std::string, int64_t>> dimensions_;
  /// Of the dimensions' names, as often as they are used.
  int64_t name_bytes_ = 0;
};

}  // namespace

bool starts_file(std::string_view bytes) {
  return bytes.starts_with("CDF\x01") || bytes.starts_with("CDF\x02") ||
         bytes.starts_with("CDF\x05");
}

int64_t Variable::end() const {
  if (volume(shape) == 0) return 0;
  return offset + (shape.empty() ? dtype.bytes
                                 : ((shape[0] - 1) * strides[0]) +
                                       volume(std::span(shape).subspan(1), dtype.bytes));
}

Header read_header(const io::SparseCopy& file) { return HeaderReader(file).read(); }

}  // namespace shardsmith::netcdf
