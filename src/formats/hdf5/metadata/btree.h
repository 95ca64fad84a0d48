#pragma once

// III.A, the two kinds of B-tree.

#include <compare>
#include <functional>
#include <optional>
#include <vector>

#include "formats/hdf5/metadata/file.h"

namespace shardsmith::hdf5 {

/// Version 1, of a group's names or a dataset's chunks. Each child lies between two keys.
class OldTree {
 public:
  enum Kind : uint8_t { kNames, kChunks };
  struct Entry {
    /// The one before the child.
    Cursor key;
    uint64_t child;
  };

  OldTree(const File& file, Kind kind, uint64_t root, uint64_t key_bytes)
      : file_(file), kind_(kind), root_(root), key_bytes_(key_bytes) {}

  /// The last entry of the lowest level whose key passes a test that the first keys pass.
  std::optional<Entry> last_where(const std::function<bool(Cursor key)>& passes) const;
  void for_each(const std::function<void(const Entry&)>& visit) const;

 private:
  struct Node;
  Node node_at(uint64_t address, uint64_t level_above) const;
  void walk(const Node& node, const std::function<void(const Entry&)>& visit,
            WalkLimit& limit) const;

  const File& file_;
  Kind kind_;
  uint64_t root_;
  uint64_t key_bytes_;
};

/// Version 2, whose nodes at every level hold records of one size.
class NewTree {
 public:
  enum Kind : uint8_t {
    kHugeObjects = 1,
    kLinkNames = 5,
    kAttributeNames = 8,
    kChunks = 10,
    kFilteredChunks = 11,
  };
  /// A record against what is sought.
  using Compare = std::function<std::strong_ordering(Cursor record)>;
  using Visit = std::function<void(Cursor record)>;

  NewTree(const File& file, Kind kind, uint64_t address);

  /// Visits those that compare equal, or all if `compare` is null.
  void search(const Compare& compare, const Visit& visit) const;

 private:
  struct Search;
  void search_node(uint64_t address, uint64_t count, size_t depth, Search& search) const;

  const File& file_;
  Kind kind_;
  uint64_t record_bytes_;
  uint64_t root_;
  uint64_t root_count_;
  uint64_t count_bytes_;
  /// Of a pointer to a child, by the depth of its parent. A leaf has depth 0.
  std::vector<uint64_t> pointer_bytes_;
};

}  // namespace shardsmith::hdf5
