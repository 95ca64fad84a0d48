#include "io/storage.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "io/file_bytes.h"
#include "io/folder.h"

namespace shardsmith::io {
namespace {

struct Scheme {
  std::string_view name;
  const Storage& (*storage)();
};

constexpr std::array kSchemes = {
    Scheme{"s3", s3_storage},        //
    Scheme{"hf", hub_storage},       //
    Scheme{"https", web_storage},    //
    Scheme{"http", web_storage},     //
    Scheme{"gs", object_storage},    //
    Scheme{"gcs", object_storage},   //
    Scheme{"abfs", object_storage},  //
    Scheme{"abfss", object_storage},
};

// Empty for a local path.
std::string_view scheme_of(std::string_view path) {
  const size_t end = path.substr(0, 16).find("://");
  if (end == std::string_view::npos) return "";
  const std::string_view scheme = path.substr(0, end);
  return std::ranges::all_of(scheme, [](uint8_t c) { return std::isalnum(c) != 0; }) ? scheme : "";
}

// As much of a remote file as is fetched at once when it is read from start to end.
constexpr int64_t kLargestReadAhead = 32 << 20;

// What is read once stays out of the disk cache.
FileBytes uncached(const std::string& path) { return FileBytes(path).without_cache(); }

class RangeStream : public ByteStream {
 public:
  explicit RangeStream(const std::string& path) : file_(uncached(path)) {}

  size_t read_some(std::span<char> buffer) override {
    heartbeat();
    if (unread_.empty()) {
      // A look at the first bytes should not cost a long read.
      const int64_t wanted = std::max({std::ssize(buffer), 4 * fetched_, int64_t{64} << 10});
      ahead_ = file_.read(fetched_, std::min({wanted, kLargestReadAhead, file_.size() - fetched_}));
      unread_ = std::string_view(*ahead_);
      fetched_ += ahead_->size();
    }
    const size_t count = unread_.copy(buffer.data(), buffer.size());
    unread_.remove_prefix(count);
    return count;
  }

  int64_t file_position() const override { return fetched_ - std::ssize(unread_); }

 private:
  FileBytes file_;
  int64_t fetched_ = 0;
  std::shared_ptr<arrow::Buffer> ahead_;
  std::string_view unread_;
};

[[noreturn]] void fail_read_only(const std::string& path) {
  fail<UsageError>("cannot change {}: its storage is read-only", printable(path, 1000));
}

}  // namespace

const Storage& storage_of(std::string_view path) {
  const auto* const found = std::ranges::find(kSchemes, scheme_of(path), &Scheme::name);
  if (found == kSchemes.end()) return local_storage();
  // A directory bucket of S3 Express needs sessions, which the AWS SDK keeps.
  const bool is_express = found->name == "s3" && s3_storage().root_of(path).ends_with("--x-s3");
  return is_express ? object_storage() : found->storage();
}

std::vector<std::string> pinned(std::span<const std::string> paths) {
  std::vector<std::string> all(paths.begin(), paths.end());
  for (std::string& path : all) path = pinned(path);
  return all;
}

void check_location(std::string_view path) {
  const std::string_view scheme = scheme_of(path);
  if (!scheme.empty() && std::ranges::count(kSchemes, scheme, &Scheme::name) == 0) {
    std::string known;
    for (const Scheme& each : kSchemes) known += fmt::format(" {}://", each.name);
    fail<UsageError>("{}:// is not supported. Give a local path, or one of{}", scheme, known);
  }
  storage_of(path).check_location(path);
}

std::string_view Storage::root_of(std::string_view path) const {
  return path.substr(0, path.find('/', path.find("://") + 3));
}

std::string Storage::canonical(const std::string& path) const {
  check_location(path);
  std::string result(root_of(path));
  const size_t root = result.size();
  for (const auto range : std::views::split(std::string_view(path).substr(root), '/')) {
    const std::string_view part(range.begin(), range.end());
    if (part == "..") {
      result.resize(std::max(root, result.rfind('/')));
    } else if (!part.empty() && part != ".") {
      (result += '/') += part;
    }
  }
  return result;
}

std::unique_ptr<ByteStream> Storage::stream(const std::string& path) const {
  return std::make_unique<RangeStream>(path);
}

std::shared_ptr<arrow::Buffer> Storage::map_file(const std::string& path) const {
  const FileBytes file = uncached(path);
  if (file.size() <= kLargestReadAhead) return file.read(0, file.size());
  const Descriptor copy = Descriptor::nameless();
  for (int64_t at = 0; at < file.size(); at += kLargestReadAhead) {
    heartbeat();
    const auto part = file.read(at, std::min(kLargestReadAhead, file.size() - at));
    copy.write(std::string_view(*part), "a temporary copy of " + path);
  }
  return map_descriptor(copy, file.size(), path);
}

void Storage::put(const std::string& path,
                  const std::shared_ptr<arrow::Buffer>& /*contents*/) const {
  fail_read_only(path);
}

bool Storage::put_if_absent(const std::string& path,
                            const std::shared_ptr<arrow::Buffer>& contents) const {
  if (exists(path)) return false;
  put(path, contents);
  return true;
}

void Storage::remove_file(const std::string& path) const { fail_read_only(path); }

bool Storage::rename(const std::string& from, const std::string& to) const {
  put(to, io::map_file(from));
  io::remove_file(from);
  return true;
}

}  // namespace shardsmith::io

std::string shardsmith::pinned_path(const std::string& path) { return io::pinned(path); }
