#pragma once

#include <arrow/buffer_builder.h>
#include <curl/curl.h>

#include <array>

#include "io/web/transport.h"

namespace shardsmith::io::web {

/// What the environment says of all requests.
struct TransferSettings {
  static TransferSettings from_environment();

  std::chrono::duration<double> timeout;
  std::string ca_bundle;
  std::string ca_folder;
};

/// One request on one of libcurl's handles. It must stay where it is.
class Transfer {
 public:
  Transfer(Request request, const TransferSettings& settings);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_slist_free_all(headers_); }

  /// The handle is new, or has been reset.
  void attach(CURL* handle);
  CURL* handle() const { return handle_; }
  const Request& request() const { return request_; }

  /// Whether no byte has moved for longer than it may take. To be asked now and then.
  bool has_stalled();
  Response finish(CURLcode result);

 private:
  static size_t take_header(char* bytes, size_t size, size_t count, void* self);
  static size_t take_body(char* bytes, size_t size, size_t count, void* self);

  Request request_;
  TransferSettings settings_;
  Response response_;
  CURL* handle_ = nullptr;
  curl_slist* headers_ = nullptr;
  arrow::BufferBuilder body_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  int64_t moved_ = 0;
  std::chrono::steady_clock::time_point last_move_;
};

}  // namespace shardsmith::io::web
