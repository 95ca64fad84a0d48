#include "io/web/url.h"

#include <arrow/util/uri.h>
#include <curl/curl.h>

#include <cctype>
#include <memory>

#include "shardsmith/error.h"

namespace shardsmith::io::web {

std::string escaped(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string result;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    if ((byte < 0x80 && std::isalnum(byte) != 0) || c == '-' || c == '.' || c == '_' || c == '~' ||
        kept.find(c) != std::string_view::npos) {
      result += c;
    } else {
      result += {'%', kDigits[byte >> 4], kDigits[byte & 15]};
    }
  }
  return result;
}

std::string unescaped(std::string_view text) { return arrow::util::UriUnescape(text); }

std::string_view origin_of(std::string_view url) {
  return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

std::string_view host_of(std::string_view url) {
  const std::string_view origin = origin_of(url);
  return origin.substr(origin.find_last_of("/@") + 1);
}

std::string followed(const std::string& base, const std::string& location) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  char* text = nullptr;
  const bool is_read =
      curl_url_set(url.get(), CURLUPART_URL, base.c_str(), 0) == CURLUE_OK &&
      curl_url_set(url.get(), CURLUPART_URL, location.c_str(), CURLU_ALLOW_SPACE) == CURLUE_OK &&
      curl_url_get(url.get(), CURLUPART_URL, &text, CURLU_NO_DEFAULT_PORT) == CURLUE_OK;
  std::string result = is_read ? text : "";
  curl_free(text);
  const bool is_plain = result.starts_with("http://") && base.starts_with("http://");
  if ((!is_plain && !result.starts_with("https://")) ||
      origin_of(result).find('@') != std::string_view::npos) {
    throw StorageError("the server leads on to an address that is not valid, or is less secure");
  }
  return result;
}

std::string as_endpoint(std::string given) {
  while (given.ends_with('/')) given.pop_back();
  return given.empty() || given.find("://") != std::string::npos ? given : "https://" + given;
}

}  // namespace shardsmith::io::web
