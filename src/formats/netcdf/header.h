#pragma once

// Classic NetCDF, in its versions CDF-1, CDF-2 (64-bit offsets) and CDF-5 (64-bit counts).

#include <string>
#include <string_view>
#include <vector>

#include "formats/numpy/dtype.h"
#include "io/sparse_copy.h"

namespace shardsmith::netcdf {

constexpr int64_t kMostHeaderBytes = 64 << 20;

bool starts_file(std::string_view bytes);

struct Variable {
  std::string name;
  Dims dims;
  Shape shape;
  Dtype dtype;
  Attributes attributes;
  /// Where its first item lies. The others follow in C order, but for a record variable's first
  /// axis, whose stride spans a record of every such variable.
  int64_t offset = 0;
  Shape strides;
  bool has_records = false;

  /// Where its last item ends.
  int64_t end() const;
};

struct Header {
  Attributes attributes;
  /// In the file's order.
  std::vector<Variable> variables;
};

/// Throws DataError. It does not check that the values lie within the file.
Header read_header(const io::SparseCopy& file);

}  // namespace shardsmith::netcdf
