#include "formats/zarr/crc32c.h"

#include <array>
#include <cstring>

namespace shardsmith::zarr {
namespace {

constexpr std::array<uint32_t, 256> kCrcOfByte = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82F63B78 : 0);
    table[byte] = crc;
  }
  return table;
}();

#ifdef __x86_64__
// Takes the whole words off the front.
[[gnu::target("sse4.2")]] uint32_t add_words(uint64_t crc, std::string_view& bytes) {
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    crc = __builtin_ia32_crc32di(crc, word);
  }
  return static_cast<uint32_t>(crc);
}
#endif

}  // namespace

uint32_t crc32c(std::string_view bytes) {
  uint32_t crc = UINT32_MAX;
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) crc = add_words(crc, bytes);
#endif
  for (const uint8_t byte : bytes) crc = (crc >> 8) ^ kCrcOfByte[(crc ^ byte) & 0xFF];
  return ~crc;
}

}  // namespace shardsmith::zarr
