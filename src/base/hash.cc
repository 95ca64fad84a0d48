#include "base/hash.h"

#define XXH_INLINE_ALL
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <xxhash.h>

#include "base/hash_avx2.h"
#include "shardsmith/error.h"

namespace shardsmith {

struct Hasher::State {
  XXH3_state_t xxh3;
};

Hasher::Hasher() : state_(std::make_unique<State>()) { XXH3_128bits_reset(&state_->xxh3); }
Hasher::Hasher(Hasher&&) noexcept = default;
Hasher& Hasher::operator=(Hasher&&) noexcept = default;
Hasher::~Hasher() = default;

void Hasher::add(std::string_view bytes) {
#ifdef __x86_64__
  if (bytes.size() >= 1024 && __builtin_cpu_supports("avx2")) {
    update_xxh3_avx2(&state_->xxh3, bytes.data(), bytes.size());
    return;
  }
#endif
  XXH3_128bits_update(&state_->xxh3, bytes.data(), bytes.size());
}

void Hasher::add_number(int64_t number) { add(bytes_of(std::span(&number, 1))); }

void Hasher::add_item(std::string_view bytes) {
  add_number(std::ssize(bytes));
  add(bytes);
}

std::string Hasher::hex() const { return to_hex(digest()); }

Digest Hasher::digest() const {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits_digest(&state_->xxh3));
  return std::to_array(canonical.digest);
}

std::string checksum(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  return hasher.hex();
}

Digest hash128(std::string_view bytes) {
  return std::bit_cast<Digest>(XXH3_128bits(bytes.data(), bytes.size()));
}

uint64_t hash64(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::array<uint8_t, 32> sha256(std::string_view bytes) {
  // Fetching the algorithm costs more than hashing a short id, so it is done once.
  static const EVP_MD* const algorithm = [] {
    // The pool's threads may end after exit has begun, and OpenSSL must outlive its threads.
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
    return EVP_MD_fetch(nullptr, "SHA256", nullptr);
  }();
  std::array<uint8_t, 32> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, algorithm, nullptr) != 1) {
    throw Error("OpenSSL offers no SHA-256");
  }
  return digest;
}

std::string to_hex(std::span<const uint8_t> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const uint8_t byte : bytes) {
    hex += kDigits[byte >> 4];
    hex += kDigits[byte & 15];
  }
  return hex;
}

}  // namespace shardsmith
