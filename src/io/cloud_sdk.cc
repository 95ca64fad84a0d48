#include "io/cloud_sdk.h"

#include <arrow/filesystem/s3fs.h>
#include <arrow/io/interfaces.h>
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

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/units.h"
#include "io/environment.h"
#include "io/folder.h"

namespace shardsmith::io::sdk {
namespace {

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
  // The caller counts the tries, for every kind of store alike.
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

}  // namespace

arrow::Status send(const std::string& url, const Request& request) {
  const std::string root(root_of(url));
  const std::string key = url.substr(std::min(root.size() + 1, url.size()));
  return connections()->gate.run([&] {
    const arrow::Result<Bucket> bucket = bucket_at(root);
    return bucket.ok() ? request(*bucket->files, join(bucket->prefix, key)) : bucket.status();
  });
}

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

s3::Keys default_keys() {
  const auto keys = std::make_shared<s3::Keys>();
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

}  // namespace shardsmith::io::sdk
