#pragma once

// What NetCDF-4 adds to HDF5. Each dimension is a dataset, which is also a variable only if the
// file has coordinates for it.

#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/metadata/object.h"
#include "formats/numpy/dtype.h"

namespace shardsmith::hdf5 {

/// Whether the dataset is a dimension scale, as every NetCDF dimension is.
bool is_dimension(const Object& dataset);
std::optional<uint64_t> id_of_dimension(const Object& object);
/// Those of a variable's axes. Empty if it does not list them.
std::vector<uint64_t> dimension_ids(const Object& dataset, size_t rank);
/// The address of each axis's first dimension scale, or kUndefined.
std::vector<uint64_t> dimension_scales(const Object& dataset, size_t rank);

/// Whether the dataset only stands for a dimension, and has no values.
bool is_bare_dimension(const Object& dataset);

/// A variable that has the name of a dimension, and is not its coordinates, is stored under another
/// name. These go from a variable's path to that dataset's, and back.
std::string hidden_path(const std::string& variable);
std::string variable_path(const std::string& dataset);

/// Removes the attributes that tie a variable to the dimensions of its own file.
void drop_netcdf_attributes(Attributes& attributes);

/// A variable is stored only as far as it was written, but is as long as its unlimited dimensions.
struct Padding {
  Shape shape;
  /// The item that lies beyond what is stored.
  std::string fill;
};

/// Nothing unless the dataset is such a variable, and is stored short.
std::optional<Padding> padding_of(const Object& dataset, const Shape& stored, const Dtype& dtype);

}  // namespace shardsmith::hdf5
