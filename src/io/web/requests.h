#pragma once

// Requests that are tried until they have an answer, and what is common to reading answers.

#include <functional>
#include <optional>

#include "io/storage.h"
#include "io/web/transport.h"

namespace shardsmith::io::web {

/// Requests wait on the network rather than on a core.
constexpr int kRequestsAtOnce = 128;

enum class Verdict : uint8_t { kSettled, kAgainAtOnce, kAgainLater };

struct Exchange {
  /// For messages, as in "read s3://bucket/key".
  std::string task;
  /// Called for each try of each request.
  std::function<Request(size_t)> make;
  /// Is given every answer but those that are always tried again: no answer, 408, 429, 500 and 502
  /// to 504. It may throw, which cancels the others. Before kAgainLater it sets `failure`.
  std::function<Verdict(size_t, Response&)> settle;
  int at_once = kRequestsAtOnce;
  /// Whether heartbeats wait while a request is under way. A write that was given up could land
  /// after its writer's lock had been released.
  bool is_write = false;
};

/// Throws StorageError once a request has been failing for SHARDSMITH_RETRY_SECONDS. After half of
/// that, or 10 s if that is less, it warns on standard error, at most once a minute for the
/// process.
void send_all(size_t count, const Exchange& exchange);

/// For an answer that is no success: NotFoundError, Denied, Changed or StorageError.
[[noreturn]] void fail_by_status(const std::string& task, int status, std::string_view detail);

/// The headers that ask for a range of a file that is still as it was.
Headers range_headers(ByteRange range, const Status& known);

/// Of an answer with a range of a file, or all of it. Its size is -1 if it states none.
Status status_in(const Response& response);

/// Takes the bytes out of an answer to range_headers. Throws unless it is that range of that file.
std::shared_ptr<arrow::Buffer> range_in(const std::string& task, const Response& response,
                                        ByteRange range, const Status& known);

/// The seconds that Retry-After, or the Hub's RateLimit, says to wait.
std::optional<double> stated_wait(const Response& response);

/// The target of the Link that is `rel="next"`, or nothing.
std::string next_link(const Response& response);

}  // namespace shardsmith::io::web
