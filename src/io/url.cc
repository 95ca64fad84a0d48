#include "io/url.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith::io {
namespace {

// Empty for a local path.
std::string_view scheme_of(std::string_view path) {
  const size_t end = path.substr(0, 16).find("://");
  if (end == std::string_view::npos) return "";
  const std::string_view scheme = path.substr(0, end);
  return std::ranges::all_of(scheme, [](uint8_t c) { return std::isalnum(c) != 0; }) ? scheme : "";
}

}  // namespace

bool is_url(std::string_view path) {
  return is_one_of(scheme_of(path), {"s3", "gs", "gcs", "abfs", "abfss"});
}

void check_location(std::string_view path) {
  const std::string_view scheme = scheme_of(path);
  if (scheme.empty()) return;
  if (!is_url(path)) {
    fail<UsageError>("{}:// is not supported. Give a local path, or s3://, gs:// or abfs://.",
                     scheme);
  }
  const std::string_view rest = path.substr(scheme.size() + 3);
  const std::string_view host = rest.substr(0, rest.find('/'));
  // A secret key may itself hold a slash. Azure's URLs name a container before the @.
  const bool has_secret = host.find(':') != std::string_view::npos ||
                          (host.find('@') != std::string_view::npos && !scheme.starts_with("abfs"));
  const size_t query = rest.find('?');
  if (has_secret ||
      (query != std::string_view::npos && rest.find('=', query) != std::string_view::npos)) {
    throw UsageError(
        "a URL may hold no credentials, port or options. Give them in the environment, as "
        "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.");
  }
  if (host.empty()) fail<UsageError>("'{}' names no bucket", printable(path));
}

Url::Url(std::string_view url) {
  check_location(url);
  const size_t end = std::min(url.find('/', url.find("://") + 3), url.size());
  root = url.substr(0, end);
  for (const auto range : std::views::split(url.substr(end), '/')) {
    const std::string_view part(range.begin(), range.end());
    if (part == "..") {
      const size_t last = key.rfind('/');
      key.resize(last == std::string::npos ? 0 : last);
    } else if (!part.empty() && part != ".") {
      key += key.empty() ? "" : "/";
      key += part;
    }
  }
}

}  // namespace shardsmith::io
