// Snappy's library can only expand a stream whole. A stream is its size as a varint, and then
// elements. The low two bits of an element's first byte say what it is: 0 for literals, whose
// length less one is in the high six bits or, from 60 on, in the next 1 to 4 bytes; 1 for a copy
// with 3 bits of length less four and 11 of distance; 2 and 3 for a copy with 6 bits of length less
// one, and a distance in the next 2 or 4 bytes.

#include "formats/parquet/bytes.h"
#include "formats/parquet/page.h"

namespace shardsmith::pages {

void expand_snappy_start(std::string_view stored, std::span<char> out) {
  const auto take_number = [&](size_t bytes) {
    uint32_t number = 0;
    take_bytes(stored, bytes).copy(reinterpret_cast<char*>(&number), bytes);
    return size_t{number};
  };
  if (take_varint(stored) < out.size()) fail_page();
  for (size_t done = 0; done < out.size();) {
    const size_t tag = take_byte(stored);
    const size_t kind = tag & 3;
    const size_t high = tag >> 2;
    if (kind == 0) {
      const size_t length = (high < 60 ? high : take_number(high - 59)) + 1;
      done += take_bytes(stored, length).copy(&out[done], out.size() - done);
      continue;
    }
    const size_t length = kind == 1 ? (high & 7) + 4 : high + 1;
    const size_t distance =
        kind == 1 ? ((tag >> 5) << 8) + take_number(1) : take_number(kind == 2 ? 2 : 4);
    if (distance == 0 || distance > done) fail_page();
    for (const size_t end = std::min(done + length, out.size()); done < end; ++done) {
      out[done] = out[done - distance];
    }
  }
}

}  // namespace shardsmith::pages
