#pragma once

// What deleting rows means for the files that rows refer to.

#include <map>
#include <unordered_map>

#include "base/hash.h"
#include "edit/edit.h"

namespace shardsmith {

/// Samples share files. One that held a deleted array is written anew, and the rest move with it.
struct MovedArrays {
  /// From each such file's path to its new one.
  std::map<std::string, std::string> files;
  std::unordered_map<Digest, int64_t, DigestHash> offsets;
  /// Those whose remaining rows name such a file, in ascending order.
  std::vector<size_t> shards;

  /// The rows with the new places of their arrays. Thread-safe.
  BatchPtr follow(const BatchPtr& rows) const;
};

/// Takes from the transaction whatever only these rows, which ascend, have in blobs, and gives it
/// the schema of the remaining samples' trees.
MovedArrays release_blobs(const Draft& draft, const std::vector<int64_t>& rows,
                          Transaction& transaction);

}  // namespace shardsmith
