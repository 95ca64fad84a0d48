#pragma once

#include <memory>
#include <string>

namespace shardsmith::io::s3 {

/// All are empty for anonymous access.
struct Keys {
  std::string id;
  std::string secret;
  std::string token;

  bool operator==(const Keys&) const = default;
};

/// Those of the environment, or else of the AWS SDK's chain of providers, asked once a minute.
std::shared_ptr<const Keys> current_keys();

/// Asks again, after a refusal of these. Returns whether there are others now.
bool renew_keys(const std::shared_ptr<const Keys>& refused);

/// A store's message, which may repeat the keys, with stars in their place.
std::string redacted(std::string text, const Keys& keys);

}  // namespace shardsmith::io::s3
