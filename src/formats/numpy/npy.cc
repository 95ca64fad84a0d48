// The magic, two bytes of version, the header's length in 2 bytes (version 1) or 4, and the header:
// a Python dict in Latin-1, or from version 3 in UTF-8.

#include "formats/numpy/npy.h"

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"

namespace shardsmith {

NpyFile parse_npy(std::string_view file) {
  const int version = file.size() >= 12 ? file[6] : 1;
  if (version < 1 || version > 3) fail<DataError>("it has the unknown .npy version {}", version);
  const size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  if (file.size() >= start) file.copy(reinterpret_cast<char*>(&length), start - 8, 8);
  if (start + length > file.size()) throw DataError("it is cut off");
  if (length > 1 << 20) throw DataError("its header is longer than the limit of 1 MiB");
  std::string text;
  for (const char byte : file.substr(start, length)) {
    version == 3 ? text.push_back(byte) : append_utf8(text, static_cast<uint8_t>(byte));
  }
  const Literal header = parse_literal(text);
  NpyFile npy{dtype_of(header.at("descr")), header.at("shape").shape()};
  const auto bytes = static_cast<size_t>(volume(npy.shape, npy.dtype.bytes));
  npy.values = file.substr(start + length, bytes);
  if (npy.values.size() < bytes) throw DataError("it is cut off");
  const bool fortran = header.at("fortran_order").number != 0;
  npy.strides = strides_of(fortran ? Shape(npy.shape.rbegin(), npy.shape.rend()) : npy.shape,
                           npy.dtype.bytes);
  if (fortran) std::ranges::reverse(npy.strides);
  return npy;
}

std::string npy_header(const Dtype& dtype, const Shape& shape) {
  std::string text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}",
                                 dtype.npy_text(), shape_text(shape));
  const bool plain =
      text.size() < 65'000 &&
      std::ranges::all_of(text, [](char c) { return static_cast<uint8_t>(c) < 0x80; });
  const size_t start = plain ? 10 : 12;
  text.append(63 - ((start + text.size()) % 64), ' ').push_back('\n');
  const auto length = static_cast<uint32_t>(text.size());
  std::string header(kNpyMagic);
  header += {plain ? '\1' : '\3', '\0'};
  return header.append(reinterpret_cast<const char*>(&length), start - 8).append(text);
}

}  // namespace shardsmith
