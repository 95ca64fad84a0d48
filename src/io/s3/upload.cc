#include "io/s3/upload.h"

#include <pugixml.hpp>
#include <sstream>

#include "base/fail.h"
#include "base/shape.h"
#include "base/thread_pool.h"
#include "io/web/url.h"

namespace shardsmith::io::s3 {
namespace {

constexpr int64_t kUploadedPartBytes = 8 << 20;
constexpr int64_t kCopiedPartBytes = 64 << 20;
constexpr int64_t kMostParts = 10'000;
constexpr int kPartsAtOnce = 16;

std::shared_ptr<arrow::Buffer> no_bytes() { return arrow::Buffer::FromString(""); }

// What a store says of a kind of request that it lacks, or whose limit it passes.
bool is_unsupported(const web::Response& response) {
  return response.status == 400 || response.status == 405 || response.status == 501;
}

// Aborted unless it is completed, since its parts would be billed for ever.
class MultipartUpload {
 public:
  MultipartUpload(const Object& target, int64_t size, int64_t usual_part)
      : target_(target),
        size_(size),
        part_bytes_(std::max(usual_part, divide_up(size, kMostParts))),
        tags_(std::max<int64_t>(divide_up(size, part_bytes_), 1)) {
    const web::Response response =
        target.call({.method = "POST", .query = {{"uploads", ""}}, .body = no_bytes()});
    target.check(response);
    id_ = element_in(response, "UploadId");
    if (id_.empty()) fail<StorageError>("cannot {}: the store starts no upload", target.task());
  }
  MultipartUpload(const MultipartUpload&) = delete;
  MultipartUpload& operator=(const MultipartUpload&) = delete;

  ~MultipartUpload() {
    // The failure that ends it has had its minutes of tries already.
    const auto end = std::chrono::steady_clock::now() + std::chrono::seconds(10);
    try {
      const JobScope briefly([end] { return std::chrono::steady_clock::now() > end; });
      if (!id_.empty()) target_.call({.method = "DELETE", .query = {{"uploadId", id_}}});
    } catch (...) {
      return;  // Only a lifecycle rule of the bucket removes it then.
    }
  }

  size_t parts() const { return tags_.size(); }

  ByteRange range_of(size_t part) const {
    const int64_t offset = static_cast<int64_t>(part) * part_bytes_;
    return {offset, std::min(part_bytes_, size_ - offset)};
  }

  Call call_for(size_t part) const {
    return {.method = "PUT",
            .query = {{"partNumber", std::to_string(part + 1)}, {"uploadId", id_}}};
  }

  void set_tag(size_t part, std::string tag) { tags_[part] = std::move(tag); }

  void complete() {
    pugi::xml_document document;
    pugi::xml_node list = document.append_child("CompleteMultipartUpload");
    list.append_attribute("xmlns") = "http://s3.amazonaws.com/doc/2006-03-01/";
    for (size_t i = 0; i < tags_.size(); ++i) {
      pugi::xml_node part = list.append_child("Part");
      part.append_child("PartNumber").text() = std::to_string(i + 1).c_str();
      part.append_child("ETag").text() = tags_[i].c_str();
    }
    std::ostringstream text;
    document.save(text, "", pugi::format_raw);
    int tries = 0;
    const web::Response response =
        target_.call(with_body({.method = "POST", .query = {{"uploadId", id_}}, .is_slow = true},
                               arrow::Buffer::FromString(text.str())),
                     &tries);
    // A try whose answer was lost has completed it.
    const bool was_done = tries > 1 && response.status == 404 &&
                          web::status_in(target_.call({.method = "HEAD"})).size == size_;
    if (!was_done) target_.check(response);
    id_.clear();
  }

 private:
  const Object& target_;
  int64_t size_;
  int64_t part_bytes_;
  std::vector<std::string> tags_;
  std::string id_;
};

Call as_copy(Call call, const Object& source, const Status& known) {
  call.headers.emplace_back("x-amz-copy-source",
                            web::escaped(source.bucket() + "/" + source.key(), "/"));
  if (known.tag.starts_with('"'))
    call.headers.emplace_back("x-amz-copy-source-if-match", known.tag);
  call.body = no_bytes();
  call.is_slow = true;
  return call;
}

}  // namespace

void upload(const Object& target, const std::shared_ptr<arrow::Buffer>& contents) {
  if (contents->size() <= kUploadedPartBytes)
    return target.check(target.call(with_body({.method = "PUT"}, contents)));
  MultipartUpload whole(target, contents->size(), kUploadedPartBytes);
  // On threads, since each part is hashed first.
  parallel_for(whole.parts(), {kPartsAtOnce, Threads::kBlockingIo}, [&](size_t i) {
    const auto [offset, length] = whole.range_of(i);
    const web::Response response =
        target.call(with_body(whole.call_for(i), arrow::SliceBuffer(contents, offset, length)));
    target.check(response);
    whole.set_tag(i, response.header("etag"));
  });
  whole.complete();
}

bool upload_if_absent(const Object& target, const std::shared_ptr<arrow::Buffer>& contents) {
  const web::Response response =
      target.call(with_body({.method = "PUT", .headers = {{"if-none-match", "*"}}}, contents));
  if (is_unsupported(response)) {
    upload(target, contents);
  } else if (response.status != 412) {
    target.check(response);
  } else {
    // It may be our own, from a try whose answer was lost.
    return target.call({.most_bytes = contents->size()}).text() == std::string_view(*contents);
  }
  return true;
}

bool copy_within(const Object& source, const Status& known, const Object& target) {
  if (known.size <= kCopiedPartBytes) {
    const web::Response response = target.call(as_copy({.method = "PUT"}, source, known));
    if (!is_unsupported(response)) target.check(response);
    return response.is_success();
  }
  MultipartUpload whole(target, known.size, kCopiedPartBytes);
  bool is_refused = false;
  const auto make = [&](size_t i) {
    Call call = as_copy(whole.call_for(i), source, known);
    call.headers.emplace_back("x-amz-copy-source-range",
                              web::range_headers(whole.range_of(i), {})[0].second);
    return call;
  };
  const auto take = [&](size_t i, const web::Response& response) {
    is_refused |= is_unsupported(response);
    if (!is_unsupported(response)) target.check(response);
    whole.set_tag(i, element_in(response, "ETag"));
  };
  target.call_all(whole.parts(), make, take, kPartsAtOnce);
  if (!is_refused) whole.complete();
  return !is_refused;
}

}  // namespace shardsmith::io::s3
