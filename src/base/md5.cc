#include "base/md5.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/md5_block.h"

static_assert(std::endian::native == std::endian::little);

namespace shardsmith {
namespace md5_block {
namespace {

template <size_t kStep>
void step(State& state, const char* block) {
  uint32_t& a = state[(64 - kStep) % 4];
  const uint32_t b = state[(65 - kStep) % 4];
  const uint32_t c = state[(66 - kStep) % 4];
  const uint32_t d = state[(67 - kStep) % 4];
  uint32_t sum = 0;
  std::memcpy(&sum, block + (4 * word(kStep)), sizeof sum);
  sum += a + kSines[kStep];
  if constexpr (kStep < 16) {
    sum += d ^ (b & (c ^ d));
  } else if constexpr (kStep < 32) {
    sum += (c & ~d) + (b & d);
  } else if constexpr (kStep < 48) {
    sum += b ^ (c ^ d);
  } else {
    sum += c ^ (b | ~d);
  }
  a = b + std::rotl(sum, rotation(kStep));
}

template <size_t... kSteps>
[[gnu::flatten]] void compress(State& state, const char* block, std::index_sequence<kSteps...>) {
  State next = state;
  (step<kSteps>(next, block), ...);
  for (size_t i = 0; i < state.size(); ++i) state[i] += next[i];
}

void compress(State& state, std::string_view blocks) {
  for (; blocks.size() >= kBytes; blocks.remove_prefix(kBytes)) {
    compress(state, blocks.data(), std::make_index_sequence<64>());
  }
}

}  // namespace

Md5 finish(State state, std::string_view message, size_t done) {
  compress(state, message.substr(done));

  const std::string_view rest = message.substr(message.size() / kBytes * kBytes);
  std::array<char, 2 * kBytes> tail{};
  std::ranges::copy(rest, tail.begin());
  tail[rest.size()] = '\x80';
  const uint64_t bits = uint64_t{message.size()} * 8;
  const size_t length = rest.size() < kBytes - sizeof bits ? kBytes : 2 * kBytes;
  std::memcpy(&tail[length - sizeof bits], &bits, sizeof bits);
  compress(state, {tail.data(), length});
  return std::bit_cast<Md5>(state);
}

}  // namespace md5_block

Md5 md5(std::string_view message) {
  return md5_block::finish(md5_block::kInitialState, message, 0);
}

}  // namespace shardsmith
