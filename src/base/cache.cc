#include "base/cache.h"

#include <pthread.h>

#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace shardsmith {
namespace {

using Slot = std::pair<uintptr_t, int64_t>;

struct Entry {
  Slot key;
  std::shared_ptr<const void> value;
  int64_t bytes;
};

// A value may have a share of its own, so values are destroyed only after the lock is released.
struct Cache {
  std::mutex mutex;
  std::list<Entry> newest_first;
  std::map<Slot, std::list<Entry>::iterator> places;
  int64_t bytes = 0;

  void drop(std::list<Entry>::iterator entry, std::list<Entry>& dropped) {
    bytes -= entry->bytes;
    places.erase(entry->key);
    dropped.splice(dropped.end(), newest_first, entry);
  }
};

// Holding the lock over fork leaves the child a cache that no thread was changing.
Cache& cache() {
  static Cache* const instance = [] {
    const auto unlock = [] { cache().mutex.unlock(); };
    pthread_atfork([] { cache().mutex.lock(); }, unlock, unlock);
    return new Cache;
  }();
  return *instance;
}

}  // namespace

CacheShare::~CacheShare() {
  const auto owner = reinterpret_cast<uintptr_t>(this);
  std::list<Entry> dropped;
  Cache& shared = cache();
  const std::scoped_lock lock(shared.mutex);
  auto place = shared.places.lower_bound({owner, INT64_MIN});
  while (place != shared.places.end() && place->first.first == owner) {
    shared.drop((place++)->second, dropped);
  }
}

std::shared_ptr<const void> CacheShare::find_any(int64_t key) const {
  Cache& shared = cache();
  const std::scoped_lock lock(shared.mutex);
  const auto place = shared.places.find({reinterpret_cast<uintptr_t>(this), key});
  if (place == shared.places.end()) return nullptr;
  shared.newest_first.splice(shared.newest_first.begin(), shared.newest_first, place->second);
  return place->second->value;
}

void CacheShare::put(int64_t key, std::shared_ptr<const void> value, int64_t bytes) const {
  constexpr int64_t kEntryBytes = 200;
  if (bytes > kCacheBytes) return;
  std::list<Entry> dropped;
  dropped.push_back(
      {{reinterpret_cast<uintptr_t>(this), key}, std::move(value), bytes + kEntryBytes});
  Cache& shared = cache();
  const std::scoped_lock lock(shared.mutex);
  if (!shared.places.emplace(dropped.front().key, dropped.begin()).second) return;
  shared.bytes += dropped.front().bytes;
  shared.newest_first.splice(shared.newest_first.begin(), dropped);
  while (shared.bytes > kCacheBytes) shared.drop(std::prev(shared.newest_first.end()), dropped);
}

}  // namespace shardsmith
