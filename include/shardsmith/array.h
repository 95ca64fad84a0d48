#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "shardsmith/export.h"
#include "shardsmith/runtime.h"

namespace arrow {
class Buffer;
class Field;
}  // namespace arrow

namespace shardsmith {

using Shape = std::vector<int64_t>;

/// The parts of a key, which mean what they do in NumPy.
struct Slice {
  std::optional<int64_t> start;
  std::optional<int64_t> stop;
  int64_t step = 1;
};
struct Ellipsis {};
struct NewAxis {};
struct IndexArray {
  std::vector<int64_t> values;
  /// Unset for one dimension.
  std::optional<Shape> shape;
  /// If the values are the true places of a mask, that mask's length.
  std::optional<int64_t> mask_length;
};
using Index = std::variant<int64_t, Slice, Ellipsis, NewAxis, IndexArray>;
using Key = std::vector<Index>;

/// Reads a key as Python spells it, such as "5, ..., ::2, None, [3, 1]". Throws UsageError.
SHARDSMITH_API Key parse_key(std::string_view text);

/// From each name to its value in MessagePack. docs/format.md says how NumPy values are held.
using Attributes = std::map<std::string, std::string>;

/// The name of each axis, or none at all. An axis without a name among named ones has "".
using Dims = std::vector<std::string>;

struct SHARDSMITH_API ArrayInfo {
  std::string path;
  /// Of an array in a file or store that holds several.
  std::string name;
  /// "b2nd", "npy", "hdf5", "zarr2", "zarr3", "nifti1", "nifti2", "netcdf3", "concat" or "memory".
  std::string format;
  Shape shape;
  std::string dtype;
  /// Empty where the array has none.
  Shape chunks;
  Shape blocks;
  /// In the order of writing, such as "shuffle, zstd".
  std::string compression;
  int64_t bytes = 0;
  int64_t stored_bytes = 0;
  Attributes attributes;
  Dims dims;

  std::string to_text() const;
  std::string to_json() const;
};

class ArrayStore;

/// An N-dimensional array that is read a selection at a time. Copies are cheap and share the open
/// file. Every method is thread-safe and works after fork.
class SHARDSMITH_API Array {
 public:
  /// Use open_array() to get an array.
  explicit Array(std::shared_ptr<const ArrayStore> store);

  /// What an array is, apart from its values. `dtype` is in NumPy's notation: a code such as "<f4",
  /// or the Python literal of a structured type.
  struct Description {
    Shape shape;
    std::string dtype;
    Attributes attributes;
    Dims dims;
  };

  /// Shares memory, which must outlive the array. `strides` are in bytes; none means C order.
  static Array from_memory(const void* data, const Description& description, Shape strides = {});

  /// Fills `out`, in C order, with the box of this start and shape.
  using BoxReader =
      std::function<void(const Shape& start, const Shape& shape, std::span<std::byte> out)>;
  /// Wraps another library's array, as a source for write_array. `chunks` are the boxes that it
  /// reads best, if it has such. The function is called on the thread that reads.
  static Array from_function(BoxReader read, const Description& description, Shape chunks = {});

  const Shape& shape() const;
  const std::string& dtype() const;
  int64_t item_bytes() const;
  /// Empty if the array is not stored in chunks.
  const Shape& chunks() const;
  Attributes attributes() const;
  Dims dims() const;
  ArrayInfo info() const;

  /// The same array with its scale, offset and missing values applied as it is read, as xarray and
  /// nibabel do, and in this machine's byte order. Throws DataError for attributes that make no
  /// sense.
  Array decoded() const;

  /// Throws RangeError for a key that does not fit, or that has two index arrays.
  Shape shape_of(const Key& key) const;

  /// Fills `out`, which has the size of the result, in C order, on the threads of set_threads.
  /// Throws as shape_of does, and DataError for a damaged file.
  void read(const Key& key, std::span<std::byte> out) const;

  /// Calls print() with pieces of the selection as text: nested lists, one innermost list a line.
  void print(const Key& key, const std::function<void(std::string_view)>& print) const;

  /// Writes the selection as a .npy file, atomically and a part at a time.
  void save(const Key& key, const std::string& path) const;

  /// For shardsmith's own use.
  const ArrayStore& store() const { return *store_; }
  const std::shared_ptr<const ArrayStore>& shared_store() const { return store_; }

 private:
  std::shared_ptr<const ArrayStore> store_;
};

/// Opens a Blosc2, .npy, HDF5, NetCDF or NIfTI file or a Zarr store, which is known by its content
/// and must not change while it is open. `name` chooses among its arrays, if it has several. Throws
/// NotFoundError, UsageError for a wrong name, and DataError for a file that is damaged or needs
/// something that we lack, which it names.
SHARDSMITH_API Array open_array(const std::string& path,
                                const std::optional<std::string>& name = {});

/// The same for a file's contents, which are shared and not copied.
SHARDSMITH_API Array open_array(std::shared_ptr<arrow::Buffer> contents,
                                const std::optional<std::string>& name = {});

/// The arrays joined along an axis, without a copy. A negative axis counts from the end. Throws
/// UsageError if they differ in dtype, in another axis, or in what their values mean.
SHARDSMITH_API Array concat_arrays(const std::vector<Array>& arrays, int axis = 0);
SHARDSMITH_API Array concat_arrays(const std::vector<Array>& arrays, const std::string& dim);

/// Whether the path is a file or store of a kind that open_array() takes.
SHARDSMITH_API bool is_array_file(const std::string& path);

/// The names of the arrays in a file or store. One that holds a nameless array gives an empty name.
SHARDSMITH_API std::vector<std::string> array_names(const std::string& path);

/// The attributes of a group, by default the root. Empty for a file that has no groups.
SHARDSMITH_API Attributes group_attributes(const std::string& path, const std::string& group = "");

/// Whether a dataset's column holds arrays. Its values are then paths for open_array().
SHARDSMITH_API bool holds_arrays(const arrow::Field& field);

/// How an array is stored; docs/arrays.md describes each. What is unset is chosen.
struct ArrayLayout {
  std::optional<Shape> chunks;
  std::optional<Shape> blocks;
  /// The shape of the selections to favour, on the last axes.
  std::optional<Shape> patch;
  /// "lz4", "lz4hc", "zstd", "zlib" or "blosclz".
  std::optional<std::string> codec;
  std::optional<int> level;
  /// Of "shuffle", "bitshuffle" and "bytedelta", in order.
  std::optional<std::vector<std::string>> filters;

  bool operator==(const ArrayLayout&) const = default;
};

struct WriteArrayOptions {
  /// The array's name in a Zarr group, if the extension is .zarr. Otherwise it makes the file HDF5,
  /// as the extension .h5 or .hdf5 does.
  std::optional<std::string> name;
  ArrayLayout layout;
  /// Zero takes the number given to set_threads.
  int threads = 0;
  bool no_sync = false;
  ProgressCallback on_progress;
};

/// Writes the array, with its attributes, as .b2nd, as sharded Zarr 3, or as HDF5 with the Blosc2
/// filter. It is replaced atomically, and an HDF5 file or Zarr group keeps its other objects.
/// Throws UsageError for a wrong layout, and StorageError.
SHARDSMITH_API void write_array(const std::string& path, const Array& array,
                                const WriteArrayOptions& options = {});

/// The same, returning the file's contents.
SHARDSMITH_API std::shared_ptr<arrow::Buffer> write_array(const Array& array,
                                                          const WriteArrayOptions& options = {});

/// An array file that is being filled. Nothing is at its path until close(), and to destroy it
/// before that discards the values. Thread-safe. In a forked child its methods throw UsageError.
class SHARDSMITH_API ArrayWriter {
 public:
  /// Use create_array() to get a writer.
  struct State;
  explicit ArrayWriter(std::unique_ptr<State> state);
  ArrayWriter(ArrayWriter&&) noexcept;
  ArrayWriter& operator=(ArrayWriter&&) noexcept;
  ~ArrayWriter();

  /// Assigns values of the array's dtype, which are broadcast as in NumPy. Those that do not lie in
  /// memory are read whole. Throws RangeError or UsageError for a key or values that do not fit,
  /// and then changes nothing. After a StorageError or an interruption, every later call throws.
  void write(const Key& key, const Array& values);

  /// Writes the file as write_array does. If that throws, the values are kept and it may be called
  /// again. Once it has returned, further calls do nothing.
  void close();

 private:
  std::unique_ptr<State> state_;
};

/// Starts an array of zeros, to be filled in any order. It need not fit in memory: its values wait
/// in a nameless file beside `path`. A wrong path or option throws now, as for write_array.
SHARDSMITH_API ArrayWriter create_array(const std::string& path,
                                        const Array::Description& description,
                                        const WriteArrayOptions& options = {});

}  // namespace shardsmith
