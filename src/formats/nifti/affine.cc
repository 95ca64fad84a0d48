#include "formats/nifti/affine.h"

#include <cmath>

#include "shardsmith/error.h"

namespace shardsmith::nifti {

Affine affine_of(const Qform& qform) {
  const auto [b, c, d] = qform.rotation;
  // Near a half turn, a double would lose most of this difference.
  long double rest = 1;
  for (const long double part : qform.rotation) rest -= part * part;
  const bool is_half_turn = std::abs(rest) < 3 * qform.epsilon;
  if (!is_half_turn && rest < 0) throw DataError("its qform is damaged: it is not a rotation");
  const double a = is_half_turn ? 0 : static_cast<double>(std::sqrt(rest));
  const double s = 2 / ((a * a) + (b * b) + (c * c) + (d * d));
  const std::array<std::array<double, 3>, 3> turn = {{
      {1 - (s * ((c * c) + (d * d))), s * ((b * c) - (a * d)), s * ((b * d) + (a * c))},
      {s * ((b * c) + (a * d)), 1 - (s * ((b * b) + (d * d))), s * ((c * d) - (a * b))},
      {s * ((b * d) - (a * c)), s * ((c * d) + (a * b)), 1 - (s * ((b * b) + (c * c)))},
  }};
  Affine affine{};
  for (size_t row = 0; row < 3; ++row) {
    for (size_t i = 0; i < 3; ++i) affine[(4 * row) + i] = (turn[row][i] * qform.steps[i]) + 0.0;
    affine[(4 * row) + 3] = qform.origin[row];
  }
  affine.back() = 1;
  return affine;
}

Affine centred_affine(const Shape& shape, std::array<double, 3> steps) {
  steps[0] = -steps[0];
  Affine affine{};
  for (size_t axis = 0; axis < 3; ++axis) {
    const bool exists = axis < shape.size();
    affine[5 * axis] = exists ? steps[axis] : 1;
    affine[(4 * axis) + 3] = exists ? static_cast<double>(1 - shape[axis]) / 2 * steps[axis] : 0;
  }
  affine.back() = 1;
  return affine;
}

}  // namespace shardsmith::nifti
