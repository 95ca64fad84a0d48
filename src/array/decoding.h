#pragma once

// What an array's attributes say that its stored numbers mean: CF's conventions as xarray applies
// them, and NIfTI's scaling as nibabel does.

#include <optional>
#include <vector>

#include "formats/numpy/dtype.h"

namespace shardsmith {

struct Decoding {
  /// The stored dtype, with the sign that `_Unsigned` gives it.
  Dtype stored;
  Dtype result;
  /// Stored values that become NaN.
  std::vector<double> missing;
  /// Applied in this order, and each rounded to the result's type.
  std::optional<double> scale;
  std::optional<double> offset;
};

/// Removes the attributes that it applies. Throws DataError if they make no sense.
Decoding take_decoding(const Dtype& dtype, Attributes& attributes);

}  // namespace shardsmith
