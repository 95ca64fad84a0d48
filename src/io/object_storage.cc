// Google's and Azure's stores, and S3 Express, through Arrow's file systems. Each request has a
// timeout and is tried a few times. Failures are NotFoundError or StorageError, naming the URL.
// Fork and exit wait for the requests that are under way.

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/io_util.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/util/thread_pool.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <map>
#include <mutex>
#include <random>
#include <thread>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "io/environment.h"
#include "io/folder.h"
#include "io/s3/keys.h"

namespace shardsmith::io {
namespace {

// Requests wait on the network rather than on a core.
constexpr int kRequestsAtOnce = 128;
constexpr int kTries = 6;
constexpr std::chrono::milliseconds kFirstPause{50};

struct Bucket {
  std::shared_ptr<arrow::fs::FileSystem> files;
  std::string prefix;
};

// Shared by a request and the tasks that Arrow starts for it.
thread_local std::shared_ptr<void> running_request;

// Arrow reports a task's result before it destroys the task, which holds objects of the AWS SDK.
// Were the request over by then, the program could exit, and shut the SDK down under
// that thread. So each task keeps its request running until nothing is left of it.
//
// The threads are not Arrow's, which end a tracing scope after every task. That uses a static of
// OpenTelemetry, which exit destroys before any handler of ours can wait for them.
class RequestExecutor : public arrow::internal::Executor {
 public:
  /// Arrow opens as many connections as this says.
  int GetCapacity() override { return kRequestsAtOnce; }

 private:
  arrow::Status SpawnReal(arrow::internal::TaskHints /*hints*/,
                          arrow::internal::FnOnce<void()> task, arrow::StopToken /*stop*/,
                          StopCallback&& /*on_stop*/) override {
    const auto held = std::make_shared<decltype(task)>(std::move(task));
    start_or_run([held, request = running_request]() mutable {
      running_request = std::move(request);
      std::move (*held)();
      running_request.reset();
    });
    return arrow::Status::OK();
  }
};

// Lets exit and fork wait until no thread is inside a store's library, whose locks a child would
// otherwise find taken for ever.
class RequestGate {
 public:
  /// Returns what `request` does, once the tasks that it started are gone too.
  template <typename Request>
  arrow::Status run(const Request& request) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return pauses_ == 0; });
    if (is_closed_) return arrow::Status::Cancelled("the program is exiting");
    ++running_;
    lock.unlock();
    const auto ended = std::make_shared<std::promise<void>>();
    const std::future<void> end = ended->get_future();
    arrow::Status status;
    {
      const std::shared_ptr<void> own_share(nullptr, [](void*) { running_request.reset(); });
      running_request = std::shared_ptr<void>(nullptr, [this, ended](void*) {
        leave();
        ended->set_value();
      });
      status = request();
    }
    end.wait();
    return status;
  }

  void pause() {
    std::unique_lock lock(mutex_);
    ++pauses_;
    changed_.wait(lock, [this] { return running_ == 0; });
  }

  void resume() {
    const std::scoped_lock lock(mutex_);
    --pauses_;
    changed_.notify_all();
  }

  /// Returns whether all requests have ended. One that was given up may be stalled, and would keep
  /// an interrupted program from exiting, so the wait is then short.
  bool close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    const auto is_idle = [this] { return running_ == 0; };
    while (!changed_.wait_for(lock, std::chrono::milliseconds(500), is_idle)) {
      if (has_given_up_) return false;
    }
    return true;
  }

  void note_given_up() { has_given_up_ = true; }

 private:
  void leave() {
    const std::scoped_lock lock(mutex_);
    if (--running_ == 0) changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  int running_ = 0;
  int pauses_ = 0;
  bool is_closed_ = false;
  std::atomic<bool> has_given_up_ = false;
};

// Never destroyed. A forked child starts anew, since its parent still uses the connections.
struct Connections {
  RequestGate gate;
  RequestExecutor executor;
  std::mutex mutex;
  std::map<std::string, Bucket> buckets;
  /// Of credentials, for each profile.
  std::map<std::string, arrow::fs::S3Options> providers;
};

Connections*& connections() {
  static Connections* current = [] {
    pthread_atfork([] { connections()->gate.pause(); }, [] { connections()->gate.resume(); },
                   [] { connections() = new Connections; });
    return new Connections;
  }();
  return current;
}

// A child has none of the threads that the SDK waits for as it shuts down. This is watched from the
// start, since a C++ program that shares our Arrow may be the one to start the SDK.
bool has_inherited_s3 = false;
void note_inherited_s3() { has_inherited_s3 = arrow::fs::IsS3Initialized(); }
[[maybe_unused]] const int kForksAreWatched = pthread_atfork(nullptr, nullptr, note_inherited_s3);

std::atomic<bool> has_started_s3 = false;

// Waits for the requests that are under way, and makes later ones fail.
void close_at_exit() {
  if (connections()->gate.close() && !has_inherited_s3) {
    if (has_started_s3) std::ignore = arrow::fs::EnsureS3Finalized();
    return;
  }
  // Shutting the SDK down would hang or crash, after a fork or under a stalled request, and so
  // would the destructors of its statics. The remaining exit handlers are therefore skipped.
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
}

arrow::Status start_s3() {
  if (!arrow::fs::IsS3Initialized()) has_started_s3 = true;
  return arrow::fs::EnsureS3Initialized();
}

arrow::Result<Bucket> connect_to_s3(const std::string& root, const arrow::io::IOContext& context) {
  ARROW_RETURN_NOT_OK(start_s3());
  Bucket bucket;
  ARROW_ASSIGN_OR_RAISE(auto options, arrow::fs::S3Options::FromUri(root, &bucket.prefix));
  options.connect_timeout = options.request_timeout =
      parse_number<double>(environment({"SHARDSMITH_STORE_TIMEOUT"})).value_or(30);
  // The tries are counted here, for every kind of store alike.
  options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(0);
  options.allow_delayed_open = true;
  ARROW_ASSIGN_OR_RAISE(bucket.files, arrow::fs::S3FileSystem::Make(options, context));
  return bucket;
}

// The other kinds may be in libraries of their own, beside Arrow's.
void load_beside_arrow(const std::string& kind) {
  Dl_info arrow{};
  if (dladdr(reinterpret_cast<void*>(&arrow::fs::LoadFileSystemFactories), &arrow) == 0) return;
  std::string name = name_of(arrow.dli_fname);
  name.insert(name.find('.'), "_" + kind);
  // Where that fails, Arrow either has the kind built in, or says that it lacks it.
  std::ignore = arrow::fs::LoadFileSystemFactories(join(parent_of(arrow.dli_fname), name).c_str());
}

arrow::Result<Bucket> bucket_at(const std::string& root) {
  std::string key = root;
  for (const char* name :
       {"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY", "SHARDSMITH_STORE_TIMEOUT"}) {
    key += "\n" + environment({name});
  }
  Connections& known = *connections();
  const std::scoped_lock lock(known.mutex);
  if (const auto found = known.buckets.find(key); found != known.buckets.end())
    return found->second;
  const arrow::io::IOContext context(&known.executor);
  Bucket bucket;
  if (root.starts_with("s3")) {
    ARROW_ASSIGN_OR_RAISE(bucket, connect_to_s3(root, context));
  } else {
    load_beside_arrow(root.starts_with("abfs") ? "azure" : "gcs");
    ARROW_ASSIGN_OR_RAISE(bucket.files,
                          arrow::fs::FileSystemFromUri(root, context, &bucket.prefix));
  }
  // Only now, so that it runs before the statics that connecting has created are destroyed.
  std::ignore = std::atexit(close_at_exit);
  return known.buckets[key] = bucket;
}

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

// Is given the file system and the path there.
using Request = std::function<arrow::Status(arrow::fs::FileSystem&, const std::string&)>;

arrow::Status send(const std::string& url, const Request& request) {
  const std::string root(root_of(url));
  const std::string key = url.substr(std::min(root.size() + 1, url.size()));
  return connections()->gate.run([&] {
    const arrow::Result<Bucket> bucket = bucket_at(root);
    return bucket.ok() ? request(*bucket->files, join(bucket->prefix, key)) : bucket.status();
  });
}

// Arrow's calls cannot be stopped, so another thread makes this one, and is left to it if a
// heartbeat throws. That is only for reads: a write that was left could land after its lock had
// been released.
arrow::Status send_with_heartbeats(std::function<arrow::Status()> call) {
  const auto task = std::make_shared<std::packaged_task<arrow::Status()>>(std::move(call));
  std::future<arrow::Status> answer = task->get_future();
  start_or_run([task] { (*task)(); });
  try {
    while (answer.wait_for(kHeartbeatInterval) != std::future_status::ready) heartbeat();
  } catch (...) {
    connections()->gate.note_given_up();
    throw;
  }
  return answer.get();
}

void attempt(std::string_view action, const std::string& url, const Request& request,
             bool is_read = false) {
  const std::string place = canonical(url);
  for (int tries = 1;; ++tries) {
    const arrow::Status status =
        is_read ? send_with_heartbeats([place, request] { return send(place, request); })
                : send(place, request);
    if (status.ok()) return;
    if (is_absent(status))
      fail<NotFoundError>("cannot {} {}: it does not exist", action, printable(url, 1000));
    const bool is_final =
        !status.IsIOError() || mentions(status, {"ACCESS_DENIED", "INVALID_ACCESS_KEY",
                                                 "SIGNATURE_DOES_NOT", "PERMISSION_DENIED"});
    if (is_final || tries == kTries) {
      std::string reason = status.message();
      for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
        const std::string secret = environment({name});
        for (size_t at = 0; secret.size() > 7 && (at = reason.find(secret)) != std::string::npos;) {
          reason.replace(at, secret.size(), "***");
        }
      }
      if (mentions(status, {"ACCESS_DENIED", "PERMISSION_DENIED"}))
        fail<Denied>("cannot {} {}: {}", action, printable(url, 1000), printable(reason, 1000));
      fail<StorageError>("cannot {} {}{}: {}", action, printable(url, 1000),
                         is_final ? "" : fmt::format(" in {} tries", tries),
                         printable(reason, 1000));
    }
    // Random pauses keep many clients from coming back at one moment.
    const auto pause =
        kFirstPause * (1 << (tries - 1)) * (100 + (std::random_device()() % 100)) / 100;
    const auto end = std::chrono::steady_clock::now() + pause;
    while (std::chrono::steady_clock::now() < end) {
      std::this_thread::sleep_for(kFirstPause / 2);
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

class ObjectStorage : public Storage {
 public:
  ObjectStorage() : Storage({.requests_in_flight = kRequestsAtOnce}) {}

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

  std::shared_ptr<arrow::Buffer> get(const std::string& url, int64_t size, int64_t offset,
                                     int64_t length) const override {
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

  Buffers get_all(const std::string& url, const Status& known,
                  std::span<const ByteRange> ranges) const override {
    Buffers answers(ranges.size());
    parallel_for(ranges.size(), {kRequestsAtOnce, Threads::kBlockingIo}, [&](size_t i) {
      answers[i] = get(url, known.size, ranges[i].offset, ranges[i].length);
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

s3::Keys s3::keys_from_sdk() {
  const auto keys = std::make_shared<Keys>();
  const arrow::Status status = send_with_heartbeats([keys] {
    return connections()->gate.run([&] {
      ARROW_RETURN_NOT_OK(start_s3());
      Connections& known = *connections();
      const std::scoped_lock lock(known.mutex);
      const auto [chain, is_new] = known.providers.try_emplace(environment({"AWS_PROFILE"}));
      if (is_new) chain->second.ConfigureDefaultCredentials();
      // Only now, so that it runs before the statics that the SDK has created are destroyed.
      if (is_new) std::ignore = std::atexit(close_at_exit);
      // Each is a look of its own, between which the keys may be renewed.
      for (int tries = 0; tries < 3; ++tries) {
        const arrow::fs::S3Options& own = chain->second;
        *keys = {own.GetAccessKey(), "", ""};
        if (keys->id.empty()) return arrow::Status::OK();
        keys->secret = own.GetSecretKey();
        keys->token = own.GetSessionToken();
        if (own.GetAccessKey() == keys->id) return arrow::Status::OK();
      }
      return arrow::Status::Invalid("each look gives others, so they seem to expire at once");
    });
  });
  if (!status.ok())
    fail<StorageError>("cannot look for AWS credentials: {}", printable(status.message()));
  return *keys;
}

const Storage& object_storage() {
  static const Storage* const storage = new ObjectStorage;
  return *storage;
}

}  // namespace shardsmith::io
