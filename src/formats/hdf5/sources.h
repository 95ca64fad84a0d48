#pragma once

// A virtual dataset takes its values from other datasets, and an external one from raw files. Where
// those are gone or too short, libhdf5 gives fill values and reports nothing.

#include <string>
#include <vector>

#include "formats/hdf5/types.h"

namespace shardsmith::hdf5 {

/// The caller holds the lock.
class Sources {
 public:
  Sources() = default;
  /// Throws DataError unless all of the dataset's values can be reached, at any depth.
  explicit Sources(hid_t dataset);

  /// Call it after reading a box. libhdf5 opens a source when it is first read, and by then the
  /// file may be gone, or the process may have too many open. Throws DataError and StorageError.
  void confirm(const Shape& origin, const Shape& extents);

 private:
  /// A box of the dataset, with both corners within it, and the files that it comes from.
  struct Part {
    Shape first;
    Shape last;
    std::vector<std::string> files;
  };
  class Search;

  std::vector<Part> unread_;
};

}  // namespace shardsmith::hdf5
