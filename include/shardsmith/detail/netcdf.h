#pragma once

// What the xarray backend needs beyond arrays. It is not installed.

#include <optional>
#include <string>
#include <vector>

#include "shardsmith/array.h"

namespace shardsmith {

/// Whether the path is a file whose attributes follow NetCDF's habits.
SHARDSMITH_API bool is_netcdf_or_hdf5(const std::string& path);

/// Strings of no fixed size, which cannot be an Array.
struct TextArray {
  Shape shape;
  /// In C order, as UTF-8.
  std::vector<std::string> texts;
  Attributes attributes;
  Dims dims;
};

/// Reads a whole HDF5 or NetCDF-4 dataset of variable-length strings. Nothing for any other array.
/// Throws as open_array does.
SHARDSMITH_API std::optional<TextArray> read_text_array(const std::string& path,
                                                        const std::string& name);

}  // namespace shardsmith
