#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace shardsmith {

using Digest = std::array<uint8_t, 16>;

struct DigestHash {
  size_t operator()(const Digest& digest) const {
    return std::bit_cast<std::array<size_t, 2>>(digest)[0];
  }
};

/// Streaming XXH3-128: every checksum and digest of the format.
class Hasher {
 public:
  Hasher();
  Hasher(Hasher&&) noexcept;
  Hasher& operator=(Hasher&&) noexcept;
  ~Hasher();

  void add(std::string_view bytes);
  void add_number(int64_t number);
  /// Adds the length too, so that the boundaries between items count.
  void add_item(std::string_view bytes);

  /// The 32 digits that `xxhsum -H2` prints for the bytes so far.
  std::string hex() const;
  /// The bytes that those digits spell.
  Digest digest() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::string checksum(std::string_view bytes);
Digest hash128(std::string_view bytes);
uint64_t hash64(std::string_view bytes, uint64_t seed = 0);
std::array<uint8_t, 32> sha256(std::string_view bytes);
std::string to_hex(std::span<const uint8_t> bytes);

template <typename T, size_t kExtent>
std::string_view bytes_of(std::span<T, kExtent> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace shardsmith
