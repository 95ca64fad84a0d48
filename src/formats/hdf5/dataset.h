#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/hdf5/filters.h"
#include "formats/hdf5/library_dataset.h"
#include "formats/hdf5/metadata/chunk_index.h"

namespace shardsmith::hdf5 {

/// Those that have no dtype, such as NetCDF's references to dimensions, are left out. So is the
/// rest of NetCDF's bookkeeping.
Attributes read_attributes(const Object& object);

/// One dataset's values. It keeps its file open. Thread-safe.
class Dataset {
 public:
  enum class Items : bool { kTyped, kAsBytes };
  /// Throws DataError, which names what the dataset needs if we lack that.
  explicit Dataset(Object dataset, Items items = Items::kTyped);

  Object object;
  /// The axes of an array type come last, and lie whole in every cell.
  Shape shape;
  /// Empty if it has none.
  Shape chunks;
  /// What is read at once: a chunk, or else a slab of whole elements.
  Shape cells;
  Dtype dtype;
  std::vector<Filter> filters;
  int64_t stored_bytes() const;
  /// Without the axes of an array type.
  size_t rank() const { return rank_; }

  enum class Access : uint8_t {
    /// All are in `values`.
    kInMemory,
    /// They are contiguous, in a file that is not mapped.
    kSlabs,
    kChunks,
    kLibrary,
    /// They lie in other datasets, which the caller has to read.
    kVirtual,
  };
  Access access;
  std::string_view values;

  /// For kSlabs and kChunks: the cell at a position of the grid, if it was written. A slab ends
  /// where the dataset does.
  std::optional<ChunkPlace> place_of(const Shape& position) const;
  /// Its bytes stay in memory for as long as the file is open, so the file should be a mapped one.
  StoredChunk chunk_at(const ChunkPlace& place) const;
  /// The items of one element that was never written.
  std::string fill;

  /// For kLibrary: fills `out`, which has a cell's size.
  void read_cell(const Shape& position, char* out) const;
  /// In C order. Values that lie so in the file are not copied.
  BufferPtr read_all() const;

 private:
  void use_values(const Layout& layout);
  void use_chunks(const Layout& layout, const Dataspace& space);
  void use_fill(std::string_view value);
  Shape slab(int64_t bytes) const;
  Shape origin_of(Shape position) const;
  /// Where the values lie if they are contiguous, or in plain chunks that follow each other.
  uint64_t address_of_all() const;
  void gather_chunks(char* out) const;

  size_t rank_;
  int64_t element_bytes_;
  /// Of contiguous values.
  uint64_t address_ = kUndefined;
  bool filters_edge_chunks_ = true;
  std::unique_ptr<ChunkIndex> index_;
  std::unique_ptr<LibraryDataset> library_;
};

}  // namespace shardsmith::hdf5
