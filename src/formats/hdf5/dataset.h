#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/hdf5/chunk_tree.h"
#include "formats/hdf5/filters.h"
#include "formats/numpy/dtype.h"

namespace shardsmith::hdf5 {

class Id;

/// The signature lies at the start, or after a user block of 512 bytes times a power of two.
bool is_hdf5(std::string_view contents);

/// The file's own in order of name, then those of its external links. `path` is empty for a file in
/// memory. Throws DataError.
std::vector<std::string> dataset_names(const std::string& path, std::string_view contents);

/// One dataset. libhdf5 keeps its file open only if it is needed for reading. Thread-safe.
class Dataset {
 public:
  /// `path` is empty for a file in memory. Throws UsageError unless `name` picks one dataset, and
  /// DataError, which names what a dataset needs if we lack that.
  Dataset(const std::string& path, BufferPtr contents, const std::optional<std::string>& given);
  /// One that is open in the file `contents`. Its name and attributes are left empty.
  Dataset(Id dataset, BufferPtr contents);
  ~Dataset();

  std::string name;
  /// The local file that holds it, which is another if a link leads there.
  std::string holder;
  bool is_linked = false;
  /// The axes of an array type come last, and lie whole in every chunk.
  Shape shape;
  Shape chunks;
  Dtype dtype;
  std::vector<Filter> filters;
  Attributes attributes;
  int64_t stored_bytes() const;

  /// The items of one element that was never written.
  std::string fill;

  /// Of a NetCDF variable that is longer than it is stored: its shape, and the item that lies
  /// beyond `shape`. Otherwise both are empty.
  Shape padded_shape;
  std::string padding;

  enum class Access : uint8_t { kContiguous, kChunks, kLibrary };
  Access access = Access::kLibrary;

  /// For kContiguous.
  std::string_view values;
  /// For kChunks. It lies in the file or in `room`.
  std::optional<StoredChunk> chunk_at(Shape origin, ScratchBuffer& room) const;
  /// Its bytes if they lie in the file, which it does not read. Otherwise nothing.
  std::string_view mapped_chunk(Shape origin) const;
  /// A box of whole elements that is a fair amount to read at once.
  Shape slab() const;
  /// For kLibrary: fills `out` with the part of a box that lies within the dataset.
  void read_box(const Shape& origin, Shape extents, char* out) const;
  /// In C order. Contiguous values are not copied.
  BufferPtr read_all() const;

 private:
  struct Open;
  void describe(Open& open);
  void read_storage(Open& open);
  void check_filters() const;

  std::string path_;
  /// What libhdf5 calls it.
  std::string stored_name_;
  BufferPtr contents_;
  /// Without the axes of an array type.
  size_t rank_ = 0;
  std::optional<ChunkTree> tree_;
  std::unique_ptr<Open> open_;
};

}  // namespace shardsmith::hdf5
