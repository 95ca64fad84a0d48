#include "io/store.h"

#include <arrow/buffer.h>
#include <arrow/filesystem/filesystem.h>
#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/thread_pool.h>
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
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
#include "io/url.h"
#include "shardsmith/detail/object_stores.h"

namespace shardsmith::io::store {
namespace {

constexpr int kTries = 6;
constexpr std::chrono::milliseconds kFirstPause{50};

std::string environment(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

struct Bucket {
  std::shared_ptr<arrow::fs::FileSystem> files;
  std::string prefix;
};

// Shared by a request and the tasks that Arrow starts for it.
thread_local std::shared_ptr<void> running_request;

// Arrow reports a task's result before it destroys the task, which holds objects of the AWS SDK.
// Were the request over by then, the program could exit, and we or pyarrow shut the SDK down under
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
    pool_.submit([task = std::move(task), request = running_request]() mutable {
      running_request = std::move(request);
      std::move(task)();
      running_request.reset();
    });
    return arrow::Status::OK();
  }

  ThreadPool pool_{kRequestsAtOnce};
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

  void close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    changed_.wait(lock, [this] { return running_ == 0; });
  }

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
};

// Never destroyed. A forked child starts anew, since its parent still uses the connections.
struct Connections {
  RequestGate gate;
  RequestExecutor executor;
  std::mutex mutex;
  std::map<std::string, Bucket> buckets;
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
// start, since pyarrow may be the one to start the SDK.
bool has_inherited_s3 = false;
void note_inherited_s3() { has_inherited_s3 = arrow::fs::IsS3Initialized(); }
[[maybe_unused]] const int kForksAreWatched = pthread_atfork(nullptr, nullptr, note_inherited_s3);

arrow::Result<Bucket> connect_to_s3(const std::string& root, const arrow::io::IOContext& context) {
  static const bool starts_s3 = !arrow::fs::IsS3Initialized();
  ARROW_RETURN_NOT_OK(arrow::fs::EnsureS3Initialized());
  Bucket bucket;
  ARROW_ASSIGN_OR_RAISE(auto options, arrow::fs::S3Options::FromUri(root, &bucket.prefix));
  options.connect_timeout = options.request_timeout =
      parse_number<double>(environment("SHARDSMITH_STORE_TIMEOUT")).value_or(30);
  // The tries are counted here, for every kind of store alike.
  options.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsDefaultRetryStrategy(0);
  options.allow_delayed_open = true;
  ARROW_ASSIGN_OR_RAISE(bucket.files, arrow::fs::S3FileSystem::Make(options, context));
  // Only now, so that this runs before Arrow's statics, which Make() has created, are destroyed.
  [[maybe_unused]] static const int registered = std::atexit([] {
    if (close_object_stores() && starts_s3) std::ignore = arrow::fs::EnsureS3Finalized();
  });
  return bucket;
}

// pyarrow keeps the other kinds in libraries of their own, beside Arrow's.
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
    key += "\n" + environment(name);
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
  return known.buckets[key] = bucket;
}

bool mentions(const arrow::Status& status, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](auto word) { return status.message().find(word) != std::string::npos; });
}

bool is_absent(const arrow::Status& status) {
  return mentions(status, {"Path does not exist", "NO_SUCH_KEY", "NO_SUCH_BUCKET",
                           "RESOURCE_NOT_FOUND", "NOT_FOUND"});
}

// `request` gets the file system and the path there.
template <typename Request>
void attempt(std::string_view action, const std::string& url, const Request& request) {
  const Url place(url);
  for (int tries = 1;; ++tries) {
    const arrow::Status status = connections()->gate.run([&] {
      const arrow::Result<Bucket> bucket = bucket_at(place.root);
      return bucket.ok() ? request(*bucket->files, join(bucket->prefix, place.key))
                         : bucket.status();
    });
    if (status.ok()) return;
    if (is_absent(status))
      fail<NotFoundError>("cannot {} {}: it does not exist", action, printable(url, 1000));
    const bool is_final =
        !status.IsIOError() || mentions(status, {"ACCESS_DENIED", "INVALID_ACCESS_KEY",
                                                 "SIGNATURE_DOES_NOT", "PERMISSION_DENIED"});
    if (is_final || tries == kTries) {
      std::string reason = status.message();
      for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}) {
        const std::string secret = environment(name);
        for (size_t at = 0; secret.size() > 7 && (at = reason.find(secret)) != std::string::npos;) {
          reason.replace(at, secret.size(), "***");
        }
      }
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

Object object_of(const arrow::fs::FileInfo& info) {
  if (info.IsDirectory()) return {info.base_name(), Kind::kFolder};
  if (!info.IsFile()) return {};
  return {info.base_name(), Kind::kFile, info.size(), info.mtime().time_since_epoch()};
}

arrow::Status unless_absent(const arrow::Status& status) {
  return is_absent(status) ? arrow::Status::OK() : status;
}

}  // namespace

Object examine(const std::string& url) {
  Object found;
  attempt("examine", url, [&](arrow::fs::FileSystem& files, const std::string& path) {
    const auto info = files.GetFileInfo(path);
    if (info.ok()) found = object_of(*info);
    return unless_absent(info.status());
  });
  return found;
}

std::vector<Object> list(const std::string& url) {
  std::vector<Object> objects;
  attempt("list", url, [&](arrow::fs::FileSystem& files, const std::string& path) {
    arrow::fs::FileSelector selector;
    selector.base_dir = path;
    selector.allow_not_found = true;
    const auto infos = files.GetFileInfo(selector);
    if (infos.ok()) std::ranges::transform(*infos, std::back_inserter(objects), object_of);
    return unless_absent(infos.status());
  });
  std::ranges::sort(objects, {}, &Object::name);
  return objects;
}

std::shared_ptr<arrow::Buffer> get(const std::string& url, int64_t size, int64_t offset,
                                   int64_t length) {
  std::shared_ptr<arrow::Buffer> bytes;
  attempt("read", url, [&](arrow::fs::FileSystem& files, const std::string& path) {
    // With its size known, opening it takes no request.
    arrow::fs::FileInfo info(path, arrow::fs::FileType::File);
    info.set_size(size);
    ARROW_ASSIGN_OR_RAISE(const auto file, files.OpenInputFile(info));
    ARROW_ASSIGN_OR_RAISE(bytes, file->ReadAt(offset, length));
    if (bytes->size() == length) return arrow::Status::OK();
    return arrow::Status::IOError("it gave ", bytes->size(), " of ", length, " bytes at ", offset);
  });
  return bytes;
}

void put(const std::string& url, const std::shared_ptr<arrow::Buffer>& contents) {
  attempt("write", url, [&](arrow::fs::FileSystem& files, const std::string& path) {
    ARROW_ASSIGN_OR_RAISE(const auto stream, files.OpenOutputStream(path));
    arrow::Status status = stream->Write(contents);
    if (status.ok()) status = stream->Close();
    // Otherwise its destructor would publish the part that was written.
    if (!status.ok()) std::ignore = stream->Abort();
    return status;
  });
}

void move(const std::string& from, const std::string& to) {
  const std::string source = Url(from).key;
  const size_t key_bytes = Url(to).key.size();
  // Apart from the removal, so that trying again never finds the source gone.
  attempt("move a file to", to, [&](arrow::fs::FileSystem& files, const std::string& path) {
    return files.CopyFile(path.substr(0, path.size() - key_bytes) + source, path);
  });
  remove(from);
}

void remove(const std::string& url) {
  attempt("remove", url, [](arrow::fs::FileSystem& files, const std::string& path) {
    return unless_absent(files.DeleteFile(path));
  });
}

void remove_tree(const std::string& url) {
  attempt("remove", url, [](arrow::fs::FileSystem& files, const std::string& path) {
    return unless_absent(files.DeleteDir(path));
  });
}

}  // namespace shardsmith::io::store

bool shardsmith::close_object_stores() {
  io::store::connections()->gate.close();
  if (!io::store::has_inherited_s3) return true;
  // The destructors of the SDK's statics would crash just as its shutdown does.
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
  return false;
}
