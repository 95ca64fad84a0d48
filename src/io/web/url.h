#pragma once

#include <string>
#include <string_view>

namespace shardsmith::io::web {

/// Percent-encodes all but letters, digits, `-._~` and the characters of `kept`.
std::string escaped(std::string_view text, std::string_view kept = "");
std::string unescaped(std::string_view text);

/// The scheme, host and any port, as they are written.
std::string_view origin_of(std::string_view url);

/// The host and any port, without any user or password.
std::string_view host_of(std::string_view url);

/// Where a Location or a Link leads from `base`. Throws StorageError unless that is a URL of the
/// web, without a user, that is as secure as `base`.
std::string followed(const std::string& base, const std::string& location);

/// With a scheme, by default https, and without a last slash.
std::string as_endpoint(std::string given);

}  // namespace shardsmith::io::web
