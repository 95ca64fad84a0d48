// Files on any web server, read in ranges. It has no listing.

#include "base/fail.h"
#include "base/text.h"
#include "io/web/url.h"
#include "io/web/web_file.h"

namespace shardsmith::io {
namespace {

class WebStorage : public Storage {
 public:
  WebStorage()
      : Storage({.lists = false, .is_any_host = true, .requests_in_flight = web::kRequestsAtOnce}) {
  }

  void check_location(std::string_view url) const override {
    if (root_of(url).find('@') != std::string_view::npos ||
        url.find('?') != std::string_view::npos) {
      throw UsageError(
          "a web address may hold no user, password or query, since manifests and pickles keep it. "
          "For a private bucket or the Hub, give s3:// or hf://, and the credentials in the "
          "environment.");
    }
    if (root_of(url).ends_with('/')) fail<UsageError>("'{}' names no host", printable(url));
  }

  Status status(const std::string& url) const override {
    return root_of(url) == canonical(url) ? Status{Kind::kFolder} : file_at(url).status();
  }

  std::vector<Entry> list(const std::string& url) const override {
    fail<Denied>(
        "cannot list {}: a web server has no listing. Name each file, or a dataset that shardsmith "
        "packed.",
        printable(url, 1000));
  }

  Buffers get_all(const std::string& url, const Status& known,
                  std::span<const ByteRange> ranges) const override {
    return file_at(url).read(known, ranges);
  }

 private:
  // What the user has encoded already stays as it is.
  web::WebFile file_at(const std::string& url) const {
    return {web::escaped(canonical(url), "%/:@!$&'()*+,;=[]"), "read " + printable(url, 1000)};
  }
};

}  // namespace

const Storage& web_storage() {
  static const Storage* const storage = new WebStorage;
  return *storage;
}

}  // namespace shardsmith::io
