#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace shardsmith::io {

/// What stands in for a lock in an object store. A writer puts an object of its own and then lists
/// the folder, so of two that come at once at least one sees the other. It renews that object on a
/// thread; one that has not been renewed for some time is that of a writer that died.
class Lease {
 public:
  /// Null if another writer has one.
  static std::unique_ptr<Lease> try_acquire(const std::string& url);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  /// Renews it now. Throws ConflictError if it has lapsed and was taken away.
  void confirm();

 private:
  explicit Lease(std::string url);

  std::string url_;
  std::mutex mutex_;
  std::condition_variable wake_;
  bool ending_ = false;
  bool lost_ = false;
  std::thread renewer_;
};

}  // namespace shardsmith::io
