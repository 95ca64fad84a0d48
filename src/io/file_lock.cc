#include "io/file_lock.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <set>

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

}  // namespace

std::optional<FileLock> FileLock::try_acquire(const std::string& path) {
  if (!capabilities(path).locks) {
    std::unique_ptr<Lease> lease = Lease::try_acquire(path);
    if (!lease) return std::nullopt;
    return FileLock(std::move(lease));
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
  held().descriptors.insert(descriptor_.get());
}

void FileLock::confirm() const {
  if (lease_) lease_->confirm();
}

FileLock::~FileLock() {
  const std::scoped_lock lock(held().mutex);
  if (held().descriptors.erase(descriptor_.get()) == 0) descriptor_.release();
}

}  // namespace shardsmith::io
