// The headers of answers. Whatever cannot be parsed counts as absent.

#include <curl/curl.h>

#include <algorithm>
#include <ctime>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "io/web/requests.h"

namespace shardsmith::io::web {
namespace {

// The digits that follow the first `mark`.
std::optional<int64_t> number_after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  text = text.substr(at + mark.size());
  return parse_number<int64_t>(text.substr(0, text.find_first_not_of("0123456789")));
}

// A proxy may weaken a tag, or drop its quotes.
std::string_view bare_tag(std::string_view tag) {
  if (tag.starts_with("W/")) tag.remove_prefix(2);
  return tag.size() > 1 && tag.starts_with('"') ? tag.substr(1, tag.size() - 2) : tag;
}

}  // namespace

Headers range_headers(ByteRange range, const Status& known) {
  Headers headers = {
      {"range", fmt::format("bytes={}-{}", range.offset, range.offset + range.length - 1)}};
  if (known.tag.starts_with('"')) headers.emplace_back("if-match", known.tag);
  return headers;
}

Status status_in(const Response& response) {
  constexpr int64_t kNano = 1'000'000'000;
  const std::optional<int64_t> size = response.status == 200
                                          ? number_after(response.header("content-length"), "")
                                          : number_after(response.header("content-range"), "/");
  const int64_t time = curl_getdate(response.header("last-modified").c_str(), nullptr);
  return {Kind::kFile, size.value_or(-1), std::clamp<int64_t>(time, 0, INT64_MAX / kNano) * kNano,
          response.header("etag")};
}

std::shared_ptr<arrow::Buffer> range_in(const std::string& task, const Response& response,
                                        ByteRange range, const Status& known) {
  const Status now = status_in(response);
  const bool has_tags = !known.tag.empty() && !now.tag.empty();
  if ((now.size >= 0 && now.size != known.size) ||
      (has_tags ? bare_tag(now.tag) != bare_tag(known.tag)
                : known.modified != 0 && now.modified != 0 && now.modified != known.modified)) {
    fail_by_status(task, 412, "");
  }
  if (response.status == 200 && range.length != known.size) {
    fail<StorageError>(
        "cannot {}: the server ignores requests for a range of it. Download it first.", task);
  }
  const bool is_misplaced = response.status != 200 && number_after(response.header("content-range"),
                                                                   "bytes ") != range.offset;
  if (is_misplaced || response.is_too_long || std::ssize(response.text()) != range.length) {
    fail<StorageError>("cannot {}: asked for {} bytes at {}, the server gives others", task,
                       range.length, range.offset);
  }
  return response.body;
}

std::optional<double> stated_wait(const Response& response) {
  if (const std::string after = response.header("retry-after"); !after.empty()) {
    const auto seconds = parse_number<int64_t>(after).value_or(
        curl_getdate(after.c_str(), nullptr) - std::time(nullptr));
    return static_cast<double>(std::max<int64_t>(seconds, 0));
  }
  // As in `"api";r=0;t=55`, which the Hub sends with any answer.
  std::string limit = response.status == 429 ? response.header("ratelimit") : "";
  std::erase(limit, ' ');
  const std::optional<int64_t> seconds = number_after(limit, ";t=");
  return seconds ? std::optional(static_cast<double>(*seconds)) : std::nullopt;
}

std::string next_link(const Response& response) {
  for (const auto& [name, links] : response.headers) {
    for (size_t start = links.find('<'); name == "link" && start != std::string::npos;) {
      const size_t end = links.find('>', start);
      if (end == std::string::npos) break;
      const size_t next = links.find('<', end);
      std::string parameters = ascii_lower(std::string_view(links).substr(end, next - end));
      std::erase_if(parameters, [](char c) { return c == ' ' || c == '"'; });
      if (parameters.find(";rel=next") != std::string::npos)
        return links.substr(start + 1, end - start - 1);
      start = next;
    }
  }
  return "";
}

}  // namespace shardsmith::io::web
