#include "io/web/web_file.h"

#include "base/fail.h"
#include "io/web/memo.h"
#include "io/web/url.h"

namespace shardsmith::io::web {
namespace {

// A signed address takes about a kilobyte.
Memo<std::string>& known_addresses() {
  static auto* const addresses = new Memo<std::string>(1 << 16);
  return *addresses;
}

bool is_redirect(const Response& response) {
  return response.status / 100 == 3 && !response.header("location").empty();
}

Request request_at(const WebFile& file, const std::string& address, Request request) {
  request.url = address;
  if (!file.token.empty() && origin_of(address) == origin_of(file.url))
    request.headers.emplace_back("authorization", "Bearer " + file.token);
  return request;
}

Request range_request(ByteRange range, const Status& known) {
  return {.headers = range_headers(range, known), .most_bytes = range.length};
}

}  // namespace

std::pair<Response, std::string> WebFile::follow(const Request& request) const {
  Response last;
  std::string address = url;
  const auto settle = [&](size_t, Response& response) {
    last = std::move(response);
    if (!is_redirect(last)) return Verdict::kSettled;
    try {
      address = followed(address, last.header("location"));
    } catch (const StorageError& error) {
      fail<StorageError>("cannot {}: {}", task, error.what());
    }
    return Verdict::kAgainAtOnce;
  };
  send_all(1, {task, [&](size_t) { return request_at(*this, address, request); }, settle});
  return {std::move(last), std::move(address)};
}

void WebFile::fail_for(const Response& response) const {
  fail_by_status(task, response.status, explain != nullptr ? explain(response) : "");
}

// Not by HEAD, for which an address that is signed for GET is not valid.
Status WebFile::status() const {
  const auto [response, address] = follow(range_request({0, 1}, {}));
  if (address == url + "/") return {Kind::kFolder};
  if (response.status == 404 || response.status == 410) return {};
  if (!response.is_success() && response.status != 416) fail_for(response);
  Status found = status_in(response);
  // Only an empty file lacks a first byte.
  if (response.status == 416) found.size = 0;
  if (found.size < 0) {
    fail<StorageError>(
        "cannot {}: the server does not give its size or its ranges. Download it first.", task);
  }
  known_addresses().put(url, std::make_shared<const std::string>(address));
  return found;
}

std::vector<std::shared_ptr<arrow::Buffer>> WebFile::read(const Status& known,
                                                          std::span<const ByteRange> ranges) const {
  std::vector<std::shared_ptr<arrow::Buffer>> answers(ranges.size());
  const auto keep = [&](size_t i, const Response& response) {
    if (!response.is_success()) fail_for(response);
    answers[i] = range_in(task, response, ranges[i], known);
  };
  // Each round reads at least one range, or leaves the address to be found anew.
  for (;;) {
    std::vector<size_t> wanted;
    for (size_t i = ranges.size(); i-- > 0;) {
      if (!answers[i]) wanted.push_back(i);
    }
    if (wanted.empty()) return answers;
    const auto address = known_addresses().get(url, [&] {
      auto [response, found] = follow(range_request(ranges[wanted.back()], known));
      keep(wanted.back(), response);
      wanted.pop_back();
      return std::move(found);
    });
    const auto make = [&](size_t k) {
      return request_at(*this, *address, range_request(ranges[wanted[k]], known));
    };
    const auto settle = [&](size_t k, const Response& response) {
      const bool has_expired = *address != url && response.status / 100 == 4;
      has_expired || is_redirect(response) ? known_addresses().forget(url, address)
                                           : keep(wanted[k], response);
      return Verdict::kSettled;
    };
    send_all(wanted.size(), {task, make, settle});
  }
}

}  // namespace shardsmith::io::web
