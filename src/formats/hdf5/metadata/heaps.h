#pragma once

#include <map>
#include <vector>

#include "formats/hdf5/filters.h"
#include "formats/hdf5/metadata/file.h"

namespace shardsmith::hdf5 {

/// III.E, where values of variable length lie. For one thread.
class GlobalHeap {
 public:
  explicit GlobalHeap(const File& file) : file_(file), limit_(file) {}

  std::string_view object(uint64_t address, uint64_t number);
  /// Takes the reference to a value whose items have this size.
  std::string_view value(Cursor& reference, uint64_t item_bytes);

 private:
  const File& file_;
  WalkLimit limit_;
  std::map<uint64_t, std::map<uint64_t, std::string_view>> collections_;
};

/// III.G, where links and attributes lie once an object has many. For one thread.
class FractalHeap {
 public:
  FractalHeap(const File& file, uint64_t address);
  /// Only a group's may have filters.
  static FractalHeap unfiltered(const File& file, uint64_t address);

  /// It lasts as long as the file does or, if the heap has filters, as long as this.
  Cursor object(Cursor id);

 private:
  struct Block {
    uint64_t address;
    uint64_t bytes = 0;
    /// If the heap has filters.
    uint64_t stored_bytes = 0;
    uint32_t skipped_filters = 0;
  };
  Cursor huge_object(Cursor id) const;
  Cursor managed_object(uint64_t offset, uint64_t length);
  /// The child of an indirect block that holds an offset, which then counts from the child.
  Block child_of(uint64_t address, uint64_t rows, uint64_t& offset) const;
  Cursor direct_block(const Block& block);
  uint64_t lead_bytes() const { return 5 + file_.widths().address + offset_bytes_; }

  const File& file_;
  uint64_t id_bytes_;
  bool sums_blocks_;
  uint64_t huge_tree_;
  /// Blocks lie in a table. Its first two rows have the smallest, and each further row doubles
  /// them.
  uint64_t table_width_;
  uint64_t smallest_block_;
  uint64_t largest_direct_block_;
  uint64_t offset_bytes_;
  uint64_t length_bytes_;
  Block root_;
  uint64_t root_rows_;
  std::vector<Filter> filters_;
  std::map<uint64_t, std::string> decoded_;
};

}  // namespace shardsmith::hdf5
