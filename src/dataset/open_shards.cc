#include "dataset/open_shards.h"

#include <pthread.h>

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <utility>

namespace shardsmith {
namespace {

using Key = std::pair<uintptr_t, size_t>;
using Recency = std::list<std::pair<Key, OpenShards::File>>;

struct Cache {
  std::mutex mutex;
  Recency newest_first;
  std::map<Key, Recency::iterator> places;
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

OpenShards::~OpenShards() {
  const auto owner = reinterpret_cast<uintptr_t>(this);
  Recency dropped;
  Cache& shared = cache();
  const std::scoped_lock lock(shared.mutex);
  for (auto place = shared.places.lower_bound({owner, 0});
       place != shared.places.end() && place->first.first == owner;
       place = shared.places.erase(place)) {
    dropped.splice(dropped.end(), shared.newest_first, place->second);
  }
}

OpenShards::File OpenShards::get(size_t shard, const std::function<File()>& open) const {
  const Key key(reinterpret_cast<uintptr_t>(this), shard);
  Cache& shared = cache();
  {
    const std::scoped_lock lock(shared.mutex);
    if (const auto place = shared.places.find(key); place != shared.places.end()) {
      shared.newest_first.splice(shared.newest_first.begin(), shared.newest_first, place->second);
      return place->second->second;
    }
  }
  File file = open();
  File dropped;
  const std::scoped_lock lock(shared.mutex);
  if (shared.places.contains(key)) return file;
  shared.newest_first.emplace_front(key, file);
  shared.places[key] = shared.newest_first.begin();
  if (shared.places.size() > kMostOpenShards) {
    dropped = std::move(shared.newest_first.back().second);
    shared.places.erase(shared.newest_first.back().first);
    shared.newest_first.pop_back();
  }
  return file;
}

}  // namespace shardsmith
