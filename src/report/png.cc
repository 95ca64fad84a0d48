#include "report/png.h"

#include <zlib.h>

#include <new>

namespace shardsmith::report {
namespace {

std::string big_endian(uint64_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

// Its length, its type and contents, and their CRC.
std::string png_chunk(std::string type, std::string_view contents) {
  const std::string body = std::move(type).append(contents);
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return big_endian(contents.size()) + body + big_endian(crc);
}

}  // namespace

std::string paletted_png(std::string_view pixels, int64_t width, std::string_view palette) {
  using namespace std::string_literals;
  // A row starts with the number of its filter, which is none.
  std::string rows;
  for (size_t at = 0; at < pixels.size(); at += width) (rows += '\0') += pixels.substr(at, width);
  uLongf size = compressBound(rows.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size,
               reinterpret_cast<const Bytef*>(rows.data()), rows.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  // Eight bits a pixel, with a palette, and no interlacing.
  const std::string header =
      big_endian(width) + big_endian(pixels.size() / width) + "\x08\x03\0\0\0"s;
  return "\x89PNG\r\n\x1a\n" + png_chunk("IHDR", header) + png_chunk("PLTE", palette) +
         png_chunk("tRNS", "\0"s) + png_chunk("IDAT", packed) + png_chunk("IEND", "");
}

}  // namespace shardsmith::report
