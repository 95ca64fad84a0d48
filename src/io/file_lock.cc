#include "io/file_lock.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "base/units.h"
#include "io/environment.h"
#include "io/folder.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

// A forked child shares its parent's locks through the descriptors that it inherits, and a data
// loader's worker that outlived a killed pack would block the rerun. So children close them.
struct HeldLocks {
  std::mutex mutex;
  std::set<int> descriptors;
};

HeldLocks& held() {
  static HeldLocks* const locks = [] {
    pthread_atfork([] { held().mutex.lock(); }, [] { held().mutex.unlock(); },
                   [] {
                     for (const int descriptor : held().descriptors) close(descriptor);
                     held().descriptors.clear();
                     held().mutex.unlock();
                   });
    return new HeldLocks;
  }();
  return *locks;
}

// The last holder may have removed the file after we opened it.
bool still_names(const std::string& path, const Descriptor& descriptor) {
  struct stat opened{};
  struct stat named{};
  if (fstat(descriptor.get(), &opened) != 0) fail_system("examine", path);
  return stat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino;
}

std::chrono::milliseconds lease_time() {
  const std::string given = environment({"SHARDSMITH_LEASE_SECONDS"});
  return std::chrono::seconds(std::max(parse_number<int>(given).value_or(120), 1));
}

}  // namespace

// What stands in for a lock in an object store. A writer puts an object of its own and then lists
// the folder, so of two that come at once at least one sees the other. It renews that object on a
// thread; one that has not been renewed for some time is that of a writer that died.
class FileLock::Lease {
 public:
  explicit Lease(const std::string& stem) : stem_(stem) {
    std::random_device random;
    url_ = fmt::format("{}-{:08x}{:08x}", stem, random(), random());
    put();
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;

  ~Lease() {
    ending_.set_value();
    if (renewer_.joinable()) renewer_.join();
    try {
      remove_file(url_);
    } catch (const Error&) {
      return;  // It lapses by itself.
    }
  }

  // Returns false if another writer has one.
  bool try_hold() {
    const std::string folder = parent_of(stem_);
    const std::vector<Entry> entries = list(folder);
    if (std::ranges::count(entries, name_of(url_), &Entry::name) == 0) {
      fail<StorageError>("{} does not list what was just written, so it cannot keep writers apart",
                         folder);
    }
    for (const Entry& entry : entries) {
      const std::string other = join(folder, entry.name);
      if (entry.name == name_of(url_) || !entry.name.starts_with(name_of(stem_) + "-")) continue;
      const std::chrono::nanoseconds age(status(url_).modified - status(other).modified);
      if (age <= lease_time()) return false;
      remove_file(other);
    }
    renewer_ = std::thread(&Lease::renew_until, this, ending_.get_future());
    return true;
  }

  void confirm() {
    const std::scoped_lock lock(mutex_);
    lost_ = lost_ || status(url_).kind != Kind::kFile;
    if (lost_) fail<ConflictError>("another pack has taken over {}", parent_of(parent_of(url_)));
    put();
  }

 private:
  void put() const { storage_of(url_).put(url_, arrow::Buffer::FromString("lease\n")); }

  void renew_until(const std::future<void>& end) {
    while (end.wait_for(lease_time() / 6) == std::future_status::timeout) {
      try {
        confirm();
      } catch (const Error&) {
        continue;  // The holder finds out when it confirms for itself.
      }
    }
  }

  std::string stem_;
  std::string url_;
  std::mutex mutex_;
  bool lost_ = false;
  std::promise<void> ending_;
  std::thread renewer_;
};

std::optional<FileLock> FileLock::try_acquire(const std::string& path) {
  if (!capabilities(path).locks) {
    FileLock lock(Descriptor(-1), true);
    lock.lease_ = std::make_shared<Lease>(path);
    return lock.lease_->try_hold() ? std::optional(std::move(lock)) : std::nullopt;
  }
  // A file system whose inode numbers wander would fail every try.
  constexpr int kMostTries = 20;
  for (int tries = 1;; ++tries) {
    Descriptor descriptor = Descriptor::open(path, O_RDWR | O_CREAT);
    if (flock(descriptor.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) return std::nullopt;
      // Some cluster file systems have no locks. There, a commit still lets only one writer win.
      if (errno != ENOSYS && errno != ENOLCK && errno != EOPNOTSUPP) fail_system("lock", path);
      return FileLock(std::move(descriptor), false);
    }
    const bool is_named = still_names(path, descriptor);
    if (is_named || tries == kMostTries) return FileLock(std::move(descriptor), is_named);
  }
}

FileLock::FileLock(Descriptor descriptor, bool is_exclusive)
    : descriptor_(std::move(descriptor)), is_exclusive_(is_exclusive) {
  const std::scoped_lock lock(held().mutex);
  if (descriptor_.get() >= 0) held().descriptors.insert(descriptor_.get());
}

void FileLock::confirm() const {
  if (lease_) lease_->confirm();
}

FileLock::~FileLock() {
  const std::scoped_lock lock(held().mutex);
  if (held().descriptors.erase(descriptor_.get()) == 0) descriptor_.release();
}

}  // namespace shardsmith::io
