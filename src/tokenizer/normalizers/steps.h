#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

#include "base/heartbeat.h"
#include "base/sixteen_bytes.h"
#include "tokenizer/model.h"

namespace shardsmith::tokenizer {

/// Rewrites a text into `storage`. usual(place, bytes) changes sixteen bytes in place and says
/// which of them it cannot handle; it may read one more. There step(at, write) passes what the text
/// at `at` becomes to write(), and returns how many bytes that stands for.
template <typename Usual, typename Step>
std::string_view rewrite_in_steps(std::string_view text, std::string& storage, Usual usual,
                                  Step step) {
  constexpr size_t kBlock = sizeof(SixteenBytes);
  // The storage is kept long enough for the rest of the text, and is never made shorter.
  if (storage.size() < text.size()) storage.resize(text.size());
  char* out = storage.data();
  size_t length = 0;
  size_t at = 0;
  const auto write = [&](std::string_view part) {
    const size_t needed = length + part.size() + (text.size() - at);
    if (needed > storage.size()) [[unlikely]] {
      check_normalized(needed, most_normalized(text.size()));
      storage.resize(needed + (needed / 8));
      out = storage.data();
    }
    for (const char byte : part) out[length++] = byte;
  };
  for (size_t turn = 0; at < text.size(); heartbeat_at(turn++)) {
    if (static_cast<uint8_t>(text[at]) < 0x80) {
      while (at + kBlock < text.size()) {
        SixteenBytes bytes = load_sixteen(&text[at]);
        const size_t kept = first_true(usual(&text[at], bytes));
        std::memcpy(out + length, &bytes, kBlock);
        if (kept < kBlock) {
          at += kept;
          length += kept;
          break;
        }
        at += kBlock;
        length += kBlock;
      }
    }
    at += step(at, write);
  }
  return {out, length};
}

}  // namespace shardsmith::tokenizer
