#include "base/cache.h"

#include <pthread.h>

#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include "shardsmith/cache.h"
#include "shardsmith/error.h"

namespace shardsmith {
namespace {

constexpr int64_t kUsualCacheBytes = 160 << 20;
constexpr int64_t kMostHeavyEntries = 16'384;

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
  int64_t limit = kUsualCacheBytes;
  int64_t bytes = 0;
  int64_t heavy_entries = 0;
  // A value that would push out most others lies beside them, uncounted. Not to keep it would mean
  // decoding a whole batch for each of its rows.
  std::optional<Slot> outsized;

  void drop(std::list<Entry>::iterator entry, std::list<Entry>& dropped) {
    bytes -= entry->bytes;
    heavy_entries -= int{entry->bytes >= kMapWeight};
    if (entry->key == outsized) outsized.reset();
    places.erase(entry->key);
    dropped.splice(dropped.end(), newest_first, entry);
  }

  void trim(std::list<Entry>& dropped) {
    while (bytes > limit || heavy_entries > kMostHeavyEntries)
      drop(std::prev(newest_first.end()), dropped);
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
  std::list<Entry> dropped;
  dropped.push_back(
      {{reinterpret_cast<uintptr_t>(this), key}, std::move(value), bytes + kEntryBytes});
  Cache& shared = cache();
  const std::scoped_lock lock(shared.mutex);
  if (!shared.places.emplace(dropped.front().key, dropped.begin()).second) return;
  Entry& entry = dropped.front();
  shared.newest_first.splice(shared.newest_first.begin(), dropped);
  if (entry.bytes > shared.limit / 2) {
    if (shared.outsized) shared.drop(shared.places.at(*shared.outsized), dropped);
    shared.outsized = entry.key;
    entry.bytes = 0;
  }
  shared.bytes += entry.bytes;
  shared.heavy_entries += int{entry.bytes >= kMapWeight};
  shared.trim(dropped);
}

void set_cache_size(int64_t bytes) {
  if (bytes < 0) throw UsageError("the cache's size cannot be negative");
  std::list<Entry> dropped;
  Cache& shared = cache();
  const std::scoped_lock lock(shared.mutex);
  shared.limit = bytes == 0 ? kUsualCacheBytes : bytes;
  shared.trim(dropped);
}

}  // namespace shardsmith
