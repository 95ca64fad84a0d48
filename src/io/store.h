// Object stores, through Arrow's file systems. Each request has a timeout and is tried a few times.
// Failures are NotFoundError or StorageError, naming the URL. Thread-safe. Fork and exit wait for
// the requests that are under way.
#pragma once

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "io/folder.h"

namespace arrow {
class Buffer;
}

namespace shardsmith::io::store {

/// Requests wait on the network rather than on a core.
constexpr int kRequestsAtOnce = 128;

struct Object {
  std::string name;
  Kind kind = Kind::kMissing;
  int64_t size = 0;
  /// By the store's clock.
  std::chrono::nanoseconds modified{};
};

Object examine(const std::string& url);
std::vector<Object> list(const std::string& url);

/// One request for all of these bytes of an object of this size.
std::shared_ptr<arrow::Buffer> get(const std::string& url, int64_t size, int64_t offset,
                                   int64_t length);
/// The object appears whole or not at all.
void put(const std::string& url, const std::shared_ptr<arrow::Buffer>& contents);

/// Within one bucket.
void move(const std::string& from, const std::string& to);
void remove(const std::string& url);
void remove_tree(const std::string& url);

}  // namespace shardsmith::io::store
