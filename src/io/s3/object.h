#pragma once

#include <map>

#include "io/web/requests.h"

namespace shardsmith::io::s3 {

/// A request, before it has an address and a signature.
struct Call {
  std::string method = "GET";
  std::map<std::string, std::string> query;
  web::Headers headers;
  std::shared_ptr<arrow::Buffer> body;
  int64_t most_bytes = 64 << 20;
  /// The store works for long before it answers, and may report an error with the status 200.
  bool is_slow = false;
  /// In place of the object's own key, as for a listing or the objects within a folder.
  std::optional<std::string> key;
};

/// An object, or a folder of them, and the requests that can be made of it.
class Object {
 public:
  /// `action` is what messages say could not be done to the URL.
  Object(const std::string& url, std::string_view action);

  const std::string& bucket() const { return bucket_; }
  const std::string& key() const { return key_; }
  const std::string& task() const { return task_; }

  /// Makes the calls, many at a time, and gives `take` each final answer, be it a refusal. It tries
  /// again after transient failures, in the bucket's own region, and with renewed keys.
  void call_all(size_t count, const std::function<Call(size_t)>& make,
                const std::function<void(size_t, web::Response&)>& take,
                int at_once = web::kRequestsAtOnce, bool is_write = false) const;

  /// Sets `tries`, if given, since an earlier try may have taken effect.
  web::Response call(const Call& call, int* tries = nullptr) const;

  /// Throws, unless the answer is a success.
  void check(const web::Response& response) const;

 private:
  std::string bucket_;
  std::string key_;
  std::string task_;
};

/// The text of the first element of this name in an answer's XML, or nothing.
std::string element_in(const web::Response& response, const char* name);

/// With its Content-MD5, which the store checks.
Call with_body(Call call, std::shared_ptr<arrow::Buffer> body);

}  // namespace shardsmith::io::s3
