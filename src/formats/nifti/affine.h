#pragma once

#include <array>

#include "base/shape.h"

namespace shardsmith::nifti {

/// From a voxel's indices to its place, row by row.
using Affine = std::array<double, 16>;

struct Qform {
  /// The last three parts of a unit quaternion.
  std::array<double, 3> rotation;
  /// The last is negative for a left-handed grid.
  std::array<double, 3> steps;
  std::array<double, 3> origin;
  /// Of the type that the rotation was stored in.
  double epsilon;
};

/// Throws DataError if the rotation is longer than a unit.
Affine affine_of(const Qform& qform);

/// For a file with no orientation: centred, with x running from right to left as in Analyze.
Affine centred_affine(const Shape& shape, std::array<double, 3> steps);

}  // namespace shardsmith::nifti
