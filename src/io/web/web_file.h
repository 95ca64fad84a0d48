#pragma once

#include <span>

#include "io/web/requests.h"

namespace shardsmith::io::web {

/// A file whose URL may redirect, as to a signed address. That is followed once for the process,
/// and again when it has expired. No message shows it.
struct WebFile {
  std::string url;
  /// For messages, as in "read https://host/a".
  std::string task;
  /// Sent to the origin of `url`, and to no other.
  std::string token;
  /// More to say of a refusal.
  std::string (*explain)(const Response&) = nullptr;

  /// The answer at the end of any redirects, with the address that it came from. Only the headers
  /// and the limit of `request` count.
  std::pair<Response, std::string> follow(const Request& request) const;

  /// A folder is a URL that redirects to itself with a slash.
  Status status() const;

  std::vector<std::shared_ptr<arrow::Buffer>> read(const Status& known,
                                                   std::span<const ByteRange> ranges) const;

  [[noreturn]] void fail_for(const Response& response) const;
};

}  // namespace shardsmith::io::web
