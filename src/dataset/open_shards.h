#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "formats/arrow_ipc/ipc_file.h"

namespace shardsmith {

/// Linux allows a process about 65,000 maps by default. All datasets together keep this many.
constexpr size_t kMostOpenShards = 16'384;

/// One dataset's share of the shards that the process keeps open. Thread-safe, and safe over fork.
class OpenShards {
 public:
  using File = std::shared_ptr<const IpcFile>;

  OpenShards() = default;
  OpenShards(const OpenShards&) = delete;
  OpenShards& operator=(const OpenShards&) = delete;
  ~OpenShards();

  /// Calls `open`, with no lock held, unless the shard is open already. The least recently used
  /// shard of any dataset may be dropped, and is closed once nobody holds it.
  File get(size_t shard, const std::function<File()>& open) const;
};

}  // namespace shardsmith
