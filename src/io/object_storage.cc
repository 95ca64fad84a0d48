// Google's and Azure's stores, and S3 Express, through Arrow's file systems. Each request has a
// timeout and is tried a few times. Failures are NotFoundError or StorageError, naming the URL.

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/io_util.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <thread>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "io/backoff.h"
#include "io/cloud_sdk.h"
#include "io/environment.h"
#include "io/folder.h"
#include "io/s3/keys.h"

namespace shardsmith::io {
namespace {

constexpr int kTries = 6;

// Arrow gives no status codes, only words. A key, which it puts in quotes, may have such words too.
bool mentions(const arrow::Status& status, std::initializer_list<std::string_view> words) {
  std::string text = status.message();
  if (const size_t first = text.find('\''); first != std::string::npos)
    text.erase(first, text.rfind('\'') - first);
  return std::ranges::any_of(words,
                             [&](auto word) { return text.find(word) != std::string::npos; });
}

bool is_absent(const arrow::Status& status) {
  return arrow::internal::ErrnoFromStatus(status) == ENOENT ||
         mentions(status, {"Path does not exist", "NO_SUCH_KEY", "NO_SUCH_BUCKET",
                           "RESOURCE_NOT_FOUND", "NOT_FOUND"});
}

void attempt(std::string_view action, const std::string& url, const sdk::Request& request,
             bool is_read = false) {
  const std::string place = canonical(url);
  for (int tries = 1;; ++tries) {
    const arrow::Status status =
        is_read ? sdk::send_with_heartbeats([place, request] { return sdk::send(place, request); })
                : sdk::send(place, request);
    if (status.ok()) return;
    if (is_absent(status))
      fail<NotFoundError>("cannot {} {}: it does not exist", action, printable(url, 1000));
    const bool is_final =
        !status.IsIOError() || mentions(status, {"ACCESS_DENIED", "INVALID_ACCESS_KEY",
                                                 "SIGNATURE_DOES_NOT", "PERMISSION_DENIED"});
    if (is_final || tries == kTries) {
      const std::string reason =
          s3::redacted(status.message(),
                       {environment({"AWS_ACCESS_KEY_ID"}), environment({"AWS_SECRET_ACCESS_KEY"}),
                        environment({"AWS_SESSION_TOKEN"})});
      if (mentions(status, {"ACCESS_DENIED", "PERMISSION_DENIED"}))
        fail<Denied>("cannot {} {}: {}", action, printable(url, 1000), printable(reason, 1000));
      fail<StorageError>("cannot {} {}{}: {}", action, printable(url, 1000),
                         is_final ? "" : fmt::format(" in {} tries", tries),
                         printable(reason, 1000));
    }
    const auto end = std::chrono::steady_clock::now() + backoff_pause(tries);
    while (std::chrono::steady_clock::now() < end) {
      std::this_thread::sleep_for(kHeartbeatInterval / 2);
      heartbeat();
    }
  }
}

// `request` returns a Result<T>, and may outlive this call.
template <typename T, typename Read>
T attempt_read(std::string_view action, const std::string& url, Read request) {
  const auto result = std::make_shared<T>();
  const auto keep = [result, request](arrow::fs::FileSystem& files, const std::string& path) {
    return arrow::Result<T>(request(files, path)).Value(result.get());
  };
  attempt(action, url, keep, true);
  return std::move(*result);
}

Kind kind_of(const arrow::fs::FileInfo& info) {
  if (info.IsFile()) return Kind::kFile;
  return info.IsDirectory() ? Kind::kFolder : Kind::kMissing;
}

template <typename T>
arrow::Result<T> empty_if_absent(arrow::Result<T> result) {
  if (is_absent(result.status())) return T();
  return result;
}

arrow::Status unless_absent(const arrow::Status& status) {
  return is_absent(status) ? arrow::Status::OK() : status;
}

std::shared_ptr<arrow::Buffer> fetch_range(const std::string& url, int64_t size, int64_t offset,
                                           int64_t length) {
  using Bytes = std::shared_ptr<arrow::Buffer>;
  return attempt_read<Bytes>(
      "read", url,
      [=](arrow::fs::FileSystem& files, const std::string& path) -> arrow::Result<Bytes> {
        // With its size known, opening it takes no request.
        arrow::fs::FileInfo info(path, arrow::fs::FileType::File);
        info.set_size(size);
        ARROW_ASSIGN_OR_RAISE(const auto file, files.OpenInputFile(info));
        arrow::Result<Bytes> answer = file->ReadAt(offset, length);
        // The SDK reads an error's text into the same buffer, and loses one that does not fit.
        if (mentions(answer.status(), {"Failed to flush"}))
          ARROW_RETURN_NOT_OK(files.OpenInputFile(path));
        ARROW_ASSIGN_OR_RAISE(Bytes bytes, std::move(answer));
        if (bytes->size() == length) return bytes;
        return arrow::Status::IOError("it gave ", bytes->size(), " of ", length, " bytes at ",
                                      offset);
      });
}

class ObjectStorage : public Storage {
 public:
  ObjectStorage() : Storage({.requests_in_flight = sdk::kRequestsAtOnce}) {}

  void check_location(std::string_view url) const override {
    const std::string_view rest = url.substr(url.find("://") + 3);
    const std::string_view host = rest.substr(0, rest.find('/'));
    // A secret key may itself hold a slash. Azure's URLs name a container before the @.
    const bool has_secret = host.find(':') != std::string_view::npos ||
                            (host.find('@') != std::string_view::npos && !url.starts_with("abfs"));
    if (has_secret || rest.find('=', rest.find('?')) != std::string_view::npos) {
      throw UsageError(
          "a URL may hold no credentials, port or options. Give them in the environment, as "
          "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL.");
    }
    if (host.empty()) fail<UsageError>("'{}' names no bucket", printable(url));
  }

  Status status(const std::string& url) const override {
    const auto info = attempt_read<arrow::fs::FileInfo>(
        "examine", url,
        [](auto& files, auto& path) { return empty_if_absent(files.GetFileInfo(path)); });
    if (!info.IsFile()) return {kind_of(info)};
    return {Kind::kFile, info.size(), info.mtime().time_since_epoch().count()};
  }

  // Unlike GetFileInfo, opening a file does not go on to look for a folder of its name.
  Status look_for_file(const std::string& url) const override {
    return attempt_read<Status>(
        "read", url,
        [](arrow::fs::FileSystem& files, const std::string& path) -> arrow::Result<Status> {
          const auto file = files.OpenInputFile(path);
          if (arrow::internal::ErrnoFromStatus(file.status()) == ENOENT) return Status();
          ARROW_RETURN_NOT_OK(file);
          Status found{Kind::kFile};
          ARROW_ASSIGN_OR_RAISE(found.size, (*file)->GetSize());
          ARROW_ASSIGN_OR_RAISE(const auto headers, (*file)->ReadMetadata());
          if (headers) found.tag = headers->Get("ETag").ValueOr(headers->Get("etag").ValueOr(""));
          return found;
        });
  }

  std::vector<Entry> list(const std::string& url) const override {
    const auto request = [](arrow::fs::FileSystem& files, const std::string& path) {
      arrow::fs::FileSelector selector;
      selector.base_dir = path;
      selector.allow_not_found = true;
      return empty_if_absent(files.GetFileInfo(selector));
    };
    std::vector<Entry> entries;
    for (const auto& info : attempt_read<arrow::fs::FileInfoVector>("list", url, request)) {
      entries.push_back({info.base_name(), kind_of(info)});
    }
    return entries;
  }

  Buffers get_all(const std::string& url, const Status& known,
                  std::span<const ByteRange> ranges) const override {
    Buffers answers(ranges.size());
    parallel_for(ranges.size(), {sdk::kRequestsAtOnce, Threads::kBlockingIo}, [&](size_t i) {
      answers[i] = fetch_range(url, known.size, ranges[i].offset, ranges[i].length);
    });
    return answers;
  }

  void put(const std::string& url, const std::shared_ptr<arrow::Buffer>& contents) const override {
    attempt("write", url, [&](arrow::fs::FileSystem& files, const std::string& path) {
      ARROW_ASSIGN_OR_RAISE(const auto output, files.OpenOutputStream(path));
      arrow::Status written = output->Write(contents);
      if (written.ok()) written = output->Close();
      // Otherwise its destructor would publish the part that was written.
      if (!written.ok()) std::ignore = output->Abort();
      return written;
    });
  }

  bool rename(const std::string& from, const std::string& to) const override {
    const std::string_view root = root_of(to);
    if (io::root_of(from) != root) return Storage::rename(from, to);
    const std::string source = canonical(from).substr(root.size() + 1);
    const size_t key_bytes = canonical(to).size() - root.size() - 1;
    // Apart from the removal, so that trying again never finds the source gone.
    attempt("move a file to", to, [&](arrow::fs::FileSystem& files, const std::string& path) {
      return files.CopyFile(path.substr(0, path.size() - key_bytes) + source, path);
    });
    remove_file(from);
    return true;
  }

  void remove_file(const std::string& url) const override {
    attempt("remove", url,
            [](auto& files, auto& path) { return unless_absent(files.DeleteFile(path)); });
  }

  void remove_tree(const std::string& url) const override {
    attempt("remove", url,
            [](auto& files, auto& path) { return unless_absent(files.DeleteDir(path)); });
  }
};

}  // namespace

const Storage& object_storage() {
  static const Storage* const storage = new ObjectStorage;
  return *storage;
}

}  // namespace shardsmith::io
