// Paths in object stores. Everything in this folder that takes a path takes these too.
#pragma once

#include <string>
#include <string_view>

namespace shardsmith::io {

/// Whether it starts with s3://, gs://, gcs://, abfs:// or abfss://.
bool is_url(std::string_view path);
inline bool is_absolute(std::string_view path) { return path.starts_with('/') || is_url(path); }

/// Throws UsageError for a URL of another kind, and for one with a secret, which it does not show.
void check_location(std::string_view path);

struct Url {
  /// The scheme and the bucket.
  std::string root;
  /// Without empty parts, "." and "..".
  std::string key;

  /// Checks it as check_location does.
  explicit Url(std::string_view url);
  std::string text() const { return key.empty() ? root : root + "/" + key; }
};

}  // namespace shardsmith::io
