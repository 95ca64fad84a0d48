#pragma once

#include <memory>
#include <optional>
#include <string>

#include "array/selection.h"
#include "columns/buffers.h"
#include "formats/hdf5/metadata/file.h"
#include "formats/numpy/dtype.h"
#include "io/file_bytes.h"

namespace shardsmith {

/// Where xarray keeps the names of axes in Zarr 2, and we do in a format that has no place for
/// them.
inline const std::string kDimsAttribute = "_ARRAY_DIMENSIONS";

/// Where an Array's values come from. Thread-safe. It throws DataError without the file's name.
class ArrayStore {
 public:
  virtual ~ArrayStore() = default;

  /// The selection is not empty.
  virtual void read(const Selection& selection, char* out, int threads) const = 0;

  /// Fills in what depends on the format: all but the shapes of the array and its chunks, the
  /// dtype, the size, the path and the attributes.
  virtual void describe(ArrayInfo& info) const = 0;
  virtual Attributes attributes() const = 0;
  /// Unless a format has its own names: those in the attribute kDimsAttribute.
  virtual Dims dims() const;

  /// If the items lie in memory as they are: the first, and the strides in bytes.
  struct Strided {
    const char* data;
    Shape strides;
  };
  virtual const Strided* in_memory() const { return nullptr; }

  /// Empty for an array that has no file.
  std::string path;
  /// For HDF5: the local file that holds it, and whether an external link led there.
  std::string holder;
  bool is_linked = false;
  Shape shape;
  Shape chunks;
  Dtype dtype;
  std::string dtype_text;

  /// The same as read(), naming the file in errors.
  void read_key(const Key& key, std::span<char> out, int threads) const;
};

using ArrayStorePtr = std::unique_ptr<ArrayStore>;

/// Checks the store's size, and fills in its path and the text of its dtype.
Array make_array(ArrayStorePtr store, const std::string& path);

/// With the names of the axes as kDimsAttribute, if there are any.
Attributes with_dims(Attributes attributes, const Dims& dims);

/// `owner` keeps the memory alive, if anything does. `format` is what info calls it.
ArrayStorePtr strided_store(ArrayStore::Strided items, Shape shape, Dtype dtype,
                            Attributes attributes, BufferPtr owner, std::string format);
ArrayStorePtr b2nd_store(BufferPtr contents);
/// Fetches the chunks that a read touches. `head` is the start of the file.
ArrayStorePtr remote_b2nd_store(const io::FileBytes& file, const BufferPtr& head);
/// Throws UsageError unless the name, or the lack of one, picks one dataset.
ArrayStorePtr hdf5_store(const hdf5::FilePtr& file, const std::optional<std::string>& given);

/// Asks the disk for the pages of a memory map that a selection touches, if they may be cold.
void read_selection_ahead(const ArrayStore::Strided& items, int64_t item_bytes,
                          const Selection& selection);

/// Copies a selection out of memory.
void copy_selection(const ArrayStore::Strided& items, int64_t item_bytes,
                    const Selection& selection, char* out, int threads);

}  // namespace shardsmith
