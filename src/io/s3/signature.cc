// OpenSSL's older interface takes no lock, which another thread might hold at a fork, and it looks
// up no algorithm, which would cost more than these short hashes do.

#include "io/s3/signature.h"

#include <fmt/chrono.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "base/hash.h"
#include "io/web/url.h"

namespace shardsmith::io::s3 {
namespace {

using Sha256 = std::array<uint8_t, SHA256_DIGEST_LENGTH>;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
Sha256 hash_of(std::string_view first, std::string_view second = "") {
  SHA256_CTX state;
  Sha256 digest{};
  SHA256_Init(&state);
  SHA256_Update(&state, first.data(), first.size());
  SHA256_Update(&state, second.data(), second.size());
  SHA256_Final(digest.data(), &state);
  return digest;
}
#pragma GCC diagnostic pop

std::string hmac(std::string key, std::string_view message) {
  if (key.size() > SHA256_CBLOCK) {
    const Sha256 shorter = hash_of(key);
    key = bytes_of(std::span(shorter));
  }
  key.resize(SHA256_CBLOCK);
  for (char& byte : key) byte ^= 0x36;
  const Sha256 inner = hash_of(key, message);
  for (char& byte : key) byte ^= 0x36 ^ 0x5c;
  const Sha256 outer = hash_of(key, bytes_of(std::span(inner)));
  return std::string(bytes_of(std::span(outer)));
}

}  // namespace

void sign(web::Request& request, const Keys& keys, std::string_view region, std::time_t now) {
  const std::string_view origin = web::origin_of(request.url);
  const std::string_view target = std::string_view(request.url).substr(origin.size());
  const size_t mark = std::min(target.find('?'), target.size());
  const std::string time = fmt::format("{:%Y%m%dT%H%M%SZ}", fmt::gmtime(now));
  const std::string_view day = std::string_view(time).substr(0, 8);
  const std::string payload =
      request.body && request.body->size() > 0 ? "UNSIGNED-PAYLOAD" : to_hex(hash_of(""));
  web::Headers& headers = request.headers;
  headers.emplace_back("host", origin.substr(origin.find("://") + 3));
  headers.emplace_back("x-amz-content-sha256", payload);
  headers.emplace_back("x-amz-date", time);
  if (!keys.token.empty()) headers.emplace_back("x-amz-security-token", keys.token);
  std::ranges::sort(headers);
  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, target.substr(0, mark),
                  target.substr(std::min(mark + 1, target.size())), lines, names, payload);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string key =
      hmac(hmac(hmac(hmac("AWS4" + keys.secret, day), region), "s3"), "aws4_request");
  const std::string signature = hmac(
      key, fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, to_hex(hash_of(canonical))));
  headers.emplace_back(
      "authorization",
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}", keys.id,
                  scope, names,
                  to_hex({reinterpret_cast<const uint8_t*>(signature.data()), signature.size()})));
}

}  // namespace shardsmith::io::s3
