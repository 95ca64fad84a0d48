#pragma once

// HTTP on libcurl: one try of a request. A few threads drive all of the process's connections, and
// hold a lock only while they work, never while they wait. So fork and exit wait for no server.

#include <arrow/buffer.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace shardsmith::io::web {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method = "GET";
  std::string url;
  /// Their names are in lower case.
  Headers headers;
  std::shared_ptr<arrow::Buffer> body;
  /// A successful answer that is longer is cut off, and marked so.
  int64_t most_bytes = 64 << 20;
  /// How many times SHARDSMITH_STORE_TIMEOUT the server may be silent.
  int patience = 1;
  /// The certificates to trust, if not the system's.
  std::string ca_bundle;
};

struct Response {
  /// Zero if no whole answer came.
  int status = 0;
  /// Why not. It holds no part of the URL but the host.
  std::string failure;
  /// Whether another try would fail too, as for a certificate that is not trusted.
  bool is_permanent = false;
  /// Whether this process has never had an answer from that server.
  bool is_from_silent_server = false;
  bool is_too_long = false;
  /// For messages.
  std::string host;
  Headers headers;
  std::shared_ptr<arrow::Buffer> body;

  bool is_success() const { return status / 100 == 2; }
  std::string_view text() const { return body ? std::string_view(*body) : ""; }
  /// Empty if there is none.
  std::string header(std::string_view name) const;
};

/// The requests that one thread has under way. Those that are left when it ends are cancelled.
class Transfers {
 public:
  struct Inbox;

  Transfers();
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;
  ~Transfers();

  /// It may have to queue: a server that throttles is asked for less at once.
  void start(size_t number, Request request);

  /// Those that have ended since the last call. It waits so long for the first.
  std::vector<std::pair<size_t, Response>> take(std::chrono::steady_clock::duration wait);

 private:
  std::unique_ptr<Inbox> inbox_;
  size_t unfinished_ = 0;
};

}  // namespace shardsmith::io::web
