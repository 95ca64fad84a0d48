// S3, and stores that speak its protocol. A folder is a prefix that some key has.

#include <pugixml.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "io/folder.h"
#include "io/s3/upload.h"
#include "io/web/url.h"

namespace shardsmith::io {
namespace {

// Visits each key and common prefix below a folder, without the folder's own prefix. Only the first
// page is asked for if the query has `max-keys`. Returns false if there is no such bucket.
bool list_keys(const s3::Object& folder, std::map<std::string, std::string> query,
               const std::function<void(std::string_view)>& visit) {
  const std::string prefix = folder.key().empty() ? "" : folder.key() + "/";
  query.insert({{"list-type", "2"}, {"prefix", prefix}, {"encoding-type", "url"}});
  for (;;) {
    const web::Response response = folder.call({.query = query, .key = ""});
    if (response.status == 404) return false;
    folder.check(response);
    pugi::xml_document document;
    const bool is_read = document.load_buffer(response.text().data(), response.text().size());
    const pugi::xml_node page = document.child("ListBucketResult");
    if (!is_read || !page)
      fail<StorageError>("cannot {}: the answer is not S3's listing. Check the endpoint.",
                         folder.task());
    const bool is_encoded = std::string_view(page.child_value("EncodingType")) == "url";
    for (const auto& [entry, part] : {std::pair("Contents", "Key"), {"CommonPrefixes", "Prefix"}}) {
      for (const pugi::xml_node node : page.children(entry)) {
        std::string key = node.child_value(part);
        if (is_encoded) std::ranges::replace(key, '+', ' ');
        if (is_encoded) key = web::unescaped(key);
        if (key.starts_with(prefix)) visit(std::string_view(key).substr(prefix.size()));
      }
    }
    if (!page.child("IsTruncated").text().as_bool() || query.contains("max-keys")) return true;
    const std::string token = page.child_value("NextContinuationToken");
    if (token.empty() || std::exchange(query["continuation-token"], token) == token)
      fail<StorageError>("cannot {}: the store does not say where its listing goes on",
                         folder.task());
  }
}

Status status_of_object(const s3::Object& object) {
  const web::Response response = object.call({.method = "HEAD"});
  if (response.status == 404) return {};
  object.check(response);
  Status found = web::status_in(response);
  if (found.size < 0)
    fail<StorageError>("cannot {}: the store does not give its size", object.task());
  return found;
}

class S3Storage : public Storage {
 public:
  S3Storage() : Storage({.requests_in_flight = web::kRequestsAtOnce}) {}

  void check_location(std::string_view url) const override { object_storage().check_location(url); }

  Status look_for_file(const std::string& url) const override {
    return status_of_object({url, "read"});
  }

  Status status(const std::string& url) const override {
    const s3::Object object(url, "examine");
    if (!object.key().empty()) {
      if (Status found = status_of_object(object); found.kind == Kind::kFile) return found;
    }
    bool has_any = object.key().empty();
    const bool has_bucket =
        list_keys(object, {{"max-keys", "1"}}, [&](std::string_view) { has_any = true; });
    return {has_bucket && has_any ? Kind::kFolder : Kind::kMissing};
  }

  std::vector<Entry> list(const std::string& url) const override {
    std::vector<Entry> entries;
    list_keys({url, "list"}, {{"delimiter", "/"}}, [&](std::string_view key) {
      const std::string_view name = key.substr(0, key.find('/'));
      // An empty name is the marker that some programs put for a folder.
      if (!name.empty())
        entries.push_back({std::string(name), name == key ? Kind::kFile : Kind::kFolder});
    });
    return entries;
  }

  Buffers get_all(const std::string& url, const Status& known,
                  std::span<const ByteRange> ranges) const override {
    const s3::Object object(url, "read");
    Buffers answers(ranges.size());
    const auto make = [&](size_t i) {
      return s3::Call{.headers = web::range_headers(ranges[i], known),
                      .most_bytes = ranges[i].length};
    };
    object.call_all(ranges.size(), make, [&](size_t i, const web::Response& response) {
      object.check(response);
      answers[i] = web::range_in(object.task(), response, ranges[i], known);
    });
    return answers;
  }

  void put(const std::string& url, const std::shared_ptr<arrow::Buffer>& contents) const override {
    s3::upload({url, "write"}, contents);
  }

  // The look comes first for stores that ignore the condition.
  bool put_if_absent(const std::string& url,
                     const std::shared_ptr<arrow::Buffer>& contents) const override {
    return look_for_file(url).kind == Kind::kMissing &&
           s3::upload_if_absent({url, "write"}, contents);
  }

  bool rename(const std::string& from, const std::string& to) const override {
    if (io::root_of(from) != root_of(to)) return Storage::rename(from, to);
    const s3::Object source(from, "move");
    const Status known = status_of_object(source);
    if (known.kind != Kind::kFile) web::fail_by_status(source.task(), 404, "");
    if (!s3::copy_within(source, known, {to, "move a file to"})) return Storage::rename(from, to);
    remove_file(from);
    return true;
  }

  void remove_file(const std::string& url) const override {
    const s3::Object object(url, "remove");
    if (!object.key().empty()) remove_keys(object, {object.key()});
  }

  void remove_tree(const std::string& url) const override {
    const s3::Object folder(url, "remove");
    const std::string prefix = folder.key().empty() ? "" : folder.key() + "/";
    std::vector<std::string> keys;
    list_keys(folder, {}, [&](std::string_view key) { keys.push_back(prefix + std::string(key)); });
    remove_keys(folder, keys);
  }

 private:
  static void remove_keys(const s3::Object& place, const std::vector<std::string>& keys) {
    const auto take = [&](size_t, const web::Response& response) {
      if (response.status != 404) place.check(response);
    };
    place.call_all(
        keys.size(), [&](size_t i) { return s3::Call{.method = "DELETE", .key = keys[i]}; }, take,
        web::kRequestsAtOnce, true);
  }
};

}  // namespace

const Storage& s3_storage() {
  static const Storage* const storage = new S3Storage;
  return *storage;
}

}  // namespace shardsmith::io
