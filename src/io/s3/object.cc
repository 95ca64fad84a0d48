#include "io/s3/object.h"

#include <arrow/util/base64.h>

#include <pugixml.hpp>

#include "base/fail.h"
#include "base/hash.h"
#include "base/md5.h"
#include "base/text.h"
#include "io/folder.h"
#include "io/s3/settings.h"
#include "io/s3/signature.h"
#include "io/web/memo.h"
#include "io/web/url.h"

namespace shardsmith::io::s3 {
namespace {

// Of buckets that lie elsewhere than the settings say.
web::Memo<std::string>& bucket_regions() {
  static auto* const regions = new web::Memo<std::string>(1024);
  return *regions;
}

// A certificate for *.s3.amazonaws.com does not cover a bucket with a dot.
std::string bucket_url(const Settings& settings, const std::string& region,
                       const std::string& bucket) {
  std::string endpoint = settings.endpoint;
  const bool is_label =
      bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  const bool is_virtual = is_label && (settings.addressing_style == "virtual" ||
                                       (endpoint.empty() && settings.addressing_style != "path"));
  if (endpoint.empty())
    endpoint = fmt::format("https://s3.{}.amazonaws.com{}", region,
                           region.starts_with("cn-") ? ".cn" : "");
  return is_virtual ? endpoint.insert(endpoint.find("://") + 3, bucket + ".")
                    : endpoint + "/" + web::escaped(bucket);
}

// What one try of a call was made with.
struct Try {
  std::shared_ptr<const Keys> keys;
  std::string region;
  bool is_slow;
};

std::string error_in(const web::Response& response) {
  std::string text = element_in(response, "Code");
  if (const std::string message = element_in(response, "Message"); !message.empty())
    text += ": " + message;
  return redacted(std::move(text), *current_keys());
}

web::Verdict judge(const Try& made, const std::string& region_key, web::Response& response) {
  if (response.is_success() && !made.is_slow) return web::Verdict::kSettled;
  const std::string code = element_in(response, "Code");
  // The status is sent before the work is done, so the failure may show only in what follows.
  const bool has_failed =
      response.is_success() && (!code.empty() || element_in(response, "ETag").empty());
  if (has_failed) response.status = 400;
  if ((has_failed && code.empty()) ||
      is_one_of(code, {"InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout",
                       "BadDigest", "ConditionalRequestConflict", "OperationAborted"})) {
    response.failure = code.empty() ? "its answer is cut off" : error_in(response);
    return web::Verdict::kAgainLater;
  }
  if (response.status != 301 && response.status != 400 && response.status != 403)
    return web::Verdict::kSettled;
  std::string region = response.header("x-amz-bucket-region");
  if (region.empty()) region = element_in(response, "Region");
  if (!region.empty() && region != made.region && web::escaped(region) == region) {
    bucket_regions().put(region_key, std::make_shared<const std::string>(region));
    return web::Verdict::kAgainAtOnce;
  }
  // An answer to HEAD has no code, and for a token that has expired it has the status 400.
  const bool may_have_expired =
      is_one_of(code, {"ExpiredToken", "InvalidToken", "InvalidAccessKeyId"}) ||
      (code.empty() && response.status == 400) || (code == "AccessDenied" && made.keys->id.empty());
  return may_have_expired && renew_keys(made.keys) ? web::Verdict::kAgainAtOnce
                                                   : web::Verdict::kSettled;
}

}  // namespace

Object::Object(const std::string& url, std::string_view action)
    : task_(fmt::format("{} {}", action, printable(url, 1000))) {
  const std::string place = canonical(url);
  const std::string_view root = root_of(place);
  bucket_ = root.substr(root.find("://") + 3);
  key_ = place.substr(std::min(root.size() + 1, place.size()));
}

void Object::call_all(size_t count, const std::function<Call(size_t)>& make,
                      const std::function<void(size_t, web::Response&)>& take, int at_once,
                      bool is_write) const {
  constexpr int kPatienceWithSlowCalls = 30;
  const std::shared_ptr<const Settings> settings = Settings::current();
  const std::string region_key = settings->endpoint + " " + bucket_;
  std::map<size_t, Try> tries;
  const auto make_request = [&](size_t i) {
    Call call = make(i);
    const std::shared_ptr<const std::string> region = bucket_regions().find(region_key);
    const Try& own = tries[i] = {current_keys(), region ? *region : settings->region, call.is_slow};
    std::string url = bucket_url(*settings, own.region, bucket_);
    const std::string key = call.key.value_or(key_);
    if (!key.empty() || web::origin_of(url) == url) url += "/" + web::escaped(key, "/");
    for (char mark = '?'; const auto& [name, value] : call.query)
      url += fmt::format("{}{}={}", std::exchange(mark, '&'), name, web::escaped(value));
    if (call.body) call.headers.emplace_back("content-type", "application/octet-stream");
    web::Request request{std::move(call.method),  std::move(url),
                         std::move(call.headers), std::move(call.body),
                         call.most_bytes,         call.is_slow ? kPatienceWithSlowCalls : 1,
                         settings->ca_bundle};
    if (!own.keys->id.empty()) sign(request, *own.keys, own.region, std::time(nullptr));
    return request;
  };
  const auto settle = [&](size_t i, web::Response& response) {
    const web::Verdict verdict = judge(tries.extract(i).mapped(), region_key, response);
    if (verdict == web::Verdict::kSettled) take(i, response);
    return verdict;
  };
  web::send_all(count, {task_, make_request, settle, at_once, is_write});
}

web::Response Object::call(const Call& call, int* tries) const {
  web::Response answer;
  const auto make = [&](size_t) {
    if (tries != nullptr) ++*tries;
    return call;
  };
  call_all(
      1, make, [&](size_t, web::Response& response) { answer = std::move(response); }, 1,
      !is_one_of(call.method, {"GET", "HEAD"}));
  return answer;
}

void Object::check(const web::Response& response) const {
  if (response.is_success()) return;
  std::string detail = error_in(response);
  if (detail.starts_with("NoSuchKey")) detail.clear();
  if (response.status == 403 && current_keys()->id.empty())
    detail +=
        detail.empty() ? "The request had no credentials." : " (The request had no credentials.)";
  web::fail_by_status(task_, response.status, detail);
}

std::string element_in(const web::Response& response, const char* name) {
  pugi::xml_document document;
  const std::string_view text = trim(response.text());
  if (!document.load_buffer(text.data(), text.size())) return "";
  return document.document_element().child_value(name);
}

Call with_body(Call call, std::shared_ptr<arrow::Buffer> body) {
  const Md5 digest = md5(std::string_view(*body));
  call.headers.emplace_back("content-md5", arrow::util::base64_encode(bytes_of(std::span(digest))));
  call.body = std::move(body);
  return call;
}

}  // namespace shardsmith::io::s3
