#pragma once

// HDF5's types and attributes in NumPy's terms, by h5py's conventions. The caller holds the lock.

#include <optional>

#include "formats/hdf5/library.h"
#include "formats/numpy/dtype.h"

namespace shardsmith::hdf5 {

struct ItemType {
  /// An array type is a dtype and a shape.
  Dtype::Field item;
  /// The type to read as. It is the file's own, unless NumPy has nothing with those bits.
  Id memory_type;
  bool converted;
};

/// Throws DataError, naming a type that is not of a fixed size.
ItemType read_type(hid_t type);

/// Overwrites `fill`, which has an element's size, if the dataset's creator chose a fill value.
void read_fill(hid_t creation, const ItemType& type, std::string& fill);

/// Throws UsageError for one that HDF5 lacks.
Id make_type(const Dtype& dtype);

Shape shape_of(hid_t space);
Id make_space(const Shape& shape);

/// Those that cannot be read or have no dtype, such as NetCDF's references to dimensions, are left
/// out. So is the rest of NetCDF's bookkeeping, in reading and in writing.
Attributes read_attributes(hid_t object);
std::optional<std::string> find_attribute(hid_t object, const char* name);
void write_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape,
                     const void* values);
void write_attributes(hid_t object, Attributes attributes);

}  // namespace shardsmith::hdf5
