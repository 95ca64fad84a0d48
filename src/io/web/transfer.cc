#include "io/web/transfer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.h"
#include "io/environment.h"

namespace shardsmith::io::web {
namespace {

constexpr int64_t kMostErrorBytes = 64 << 10;
constexpr size_t kMostHeaders = 1000;

// A wheel's libcurl knows only the place that it was built with.
const char* system_ca_bundle() {
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return nullptr;
}

int close_on_exec(void* /*user*/, curl_socket_t socket, curlsocktype /*purpose*/) {
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  return CURL_SOCKOPT_OK;
}

bool would_fail_again(CURLcode result) {
  constexpr std::array kLasting = {CURLE_UNSUPPORTED_PROTOCOL, CURLE_URL_MALFORMAT,
                                   CURLE_SSL_CACERT_BADFILE,   CURLE_PEER_FAILED_VERIFICATION,
                                   CURLE_ABORTED_BY_CALLBACK,  CURLE_OUT_OF_MEMORY};
  return std::ranges::count(kLasting, result) > 0;
}

}  // namespace

std::string Response::header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &Headers::value_type::first);
  return found == headers.end() ? "" : found->second;
}

TransferSettings TransferSettings::from_environment() {
  return {std::chrono::duration<double>(
              parse_number<double>(environment({"SHARDSMITH_STORE_TIMEOUT"})).value_or(30)),
          environment({"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE"}),
          environment({"SSL_CERT_DIR"})};
}

Transfer::Transfer(Request request, const TransferSettings& settings)
    : request_(std::move(request)), settings_(settings) {
  for (const auto& [name, value] : request_.headers)
    headers_ = curl_slist_append(headers_, fmt::format("{}: {}", name, value).c_str());
  headers_ = curl_slist_append(headers_, "Accept-Encoding: identity");
  if (request_.body) headers_ = curl_slist_append(headers_, "Expect:");
}

void Transfer::attach(CURL* handle) {
  handle_ = handle;
  last_move_ = std::chrono::steady_clock::now();
  const auto set = [handle](CURLoption option, auto value) {
    curl_easy_setopt(handle, option, value);
  };
  set(CURLOPT_URL, request_.url.c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_HTTPHEADER, headers_);
  set(CURLOPT_USERAGENT, "shardsmith/" SHARDSMITH_VERSION);
  set(CURLOPT_NOSIGNAL, 1L);
  // HTTP/2 would put all requests on one connection, whose speed a store limits.
  set(CURLOPT_HTTP_VERSION, static_cast<int64_t>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_BUFFERSIZE, request_.most_bytes > (1 << 20) ? 256L << 10 : 16L << 10);
  set(CURLOPT_SOCKOPTFUNCTION, close_on_exec);
  set(CURLOPT_ERRORBUFFER, error_.data());
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, this);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // A cancelled request does not wait for the resolver.
  set(CURLOPT_QUICK_EXIT, 1L);
#endif
  if (request_.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (request_.body) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body->size()));
    set(CURLOPT_POSTFIELDS, request_.body->size() > 0 ? request_.body->data_as<char>() : "");
  }
  if (!is_one_of(request_.method, {"GET", "HEAD"}))
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  if (request_.url.starts_with("http://")) return;
  const std::string& given = request_.ca_bundle.empty() ? settings_.ca_bundle : request_.ca_bundle;
  const std::string& folder = settings_.ca_folder;
  set(CURLOPT_CAINFO, given.empty() ? system_ca_bundle() : given.c_str());
  // With a folder, libcurl would parse the whole file again for each connection.
  set(CURLOPT_CAPATH, given.empty() && !folder.empty() ? folder.c_str() : nullptr);
}

size_t Transfer::take_header(char* bytes, size_t /*size*/, size_t count, void* self) {
  Response& response = static_cast<Transfer*>(self)->response_;
  const std::string_view line(bytes, count);
  if (line.starts_with("HTTP/")) {
    response.headers.clear();
    response.status = parse_number<int>(line.substr(line.find(' ') + 1, 3)).value_or(0);
  } else if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    if (response.headers.size() == kMostHeaders) return 0;
    response.headers.emplace_back(ascii_lower(line.substr(0, colon)), trim(line.substr(colon + 1)));
  }
  return count;
}

size_t Transfer::take_body(char* bytes, size_t /*size*/, size_t count, void* self) {
  Transfer& own = *static_cast<Transfer*>(self);
  const int64_t most = own.response_.is_success() ? own.request_.most_bytes : kMostErrorBytes;
  const auto size = static_cast<int64_t>(count);
  curl_off_t stated = 0;
  if (own.body_.length() == 0)
    curl_easy_getinfo(own.handle_, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &stated);
  own.response_.is_too_long = stated > most || size > most - own.body_.length();
  const bool is_kept = !own.response_.is_too_long &&
                       own.body_.Reserve(std::max<int64_t>(stated, size)).ok() &&
                       own.body_.Append(bytes, size).ok();
  return is_kept ? count : 0;
}

bool Transfer::has_stalled() {
  curl_off_t sent = 0;
  curl_easy_getinfo(handle_, CURLINFO_SIZE_UPLOAD_T, &sent);
  const int64_t moved = sent + body_.length() + std::ssize(response_.headers);
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(moved_, moved) != moved) last_move_ = now;
  return now - last_move_ > request_.patience * settings_.timeout;
}

Response Transfer::finish(CURLcode result) {
  if (result == CURLE_OK || response_.is_too_long) {
    response_.body = body_.Finish(false).ValueOr(nullptr);
    return std::move(response_);
  }
  const std::string cause = result == CURLE_ABORTED_BY_CALLBACK  ? "the program is exiting"
                            : result == CURLE_OPERATION_TIMEDOUT ? "the server has stalled"
                            : error_[0] != '\0'                  ? error_.data()
                                                                 : curl_easy_strerror(result);
  return {.failure = cause, .is_permanent = would_fail_again(result)};
}

}  // namespace shardsmith::io::web
