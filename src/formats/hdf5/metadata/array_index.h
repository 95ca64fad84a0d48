#pragma once

// VII.C and VII.D: the arrays that hold an entry for each chunk of a dataset that has no unlimited
// axis, or has one. Thread-safe.

#include "formats/hdf5/metadata/file.h"

namespace shardsmith::hdf5 {

/// Some entries that lie together, from a given one on.
struct EntryRun {
  uint64_t count;
  /// Empty if they were never written.
  Cursor entries;
};

class FixedArray {
 public:
  FixedArray(const File& file, uint64_t address);

  uint64_t size() const { return size_; }
  uint64_t entry_bytes() const { return entry_bytes_; }
  /// `first` is below size().
  EntryRun run_at(uint64_t first) const;

 private:
  const File& file_;
  uint64_t size_;
  uint64_t entry_bytes_;
  uint64_t page_entries_;
  uint64_t data_block_;
};

/// The first entries lie in its index block, and the rest in data blocks. Those come in groups,
/// each twice as large as the last: it has either twice the blocks, or blocks twice as large.
class ExtensibleArray {
 public:
  ExtensibleArray(const File& file, uint64_t address);

  uint64_t size() const { return size_; }
  uint64_t entry_bytes() const { return entry_bytes_; }
  /// `first` is below size().
  EntryRun run_at(uint64_t first) const;

 private:
  /// `first` counts from the start of the group.
  EntryRun run_in_group(uint64_t group, uint64_t first, Cursor addresses) const;

  const File& file_;
  uint64_t size_;
  uint64_t entry_bytes_;
  uint64_t offset_bytes_;
  uint64_t inline_entries_;
  uint64_t smallest_block_;
  uint64_t page_entries_;
  uint64_t groups_;
  /// The index block points at the data blocks of so many groups, and at a block for each other.
  uint64_t direct_groups_;
  uint64_t index_block_;
};

}  // namespace shardsmith::hdf5
