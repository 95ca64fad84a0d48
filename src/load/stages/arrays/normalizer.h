#pragma once

#include <span>
#include <string>
#include <vector>

#include "formats/numpy/dtype.h"
#include "shardsmith/stats.h"

namespace shardsmith {

/// Subtracts a mean and divides by a deviation, or by one if that is zero.
class Normalizer {
 public:
  /// Throws UsageError for figures that make no sense.
  Normalizer(std::string name, const ColumnStats& stats);

  /// Writes a float for each native item. `out` may be `items`, if those are floats. Throws
  /// UsageError if the dtype or the channels do not fit.
  void apply(const Dtype& dtype, const char* items, const Shape& shape, float* out) const {
    apply(dtype, items, shape, out, {});
  }
  /// For a box of an array of the shape `whole`.
  struct Within {
    std::span<const int64_t> start;
    std::span<const int64_t> whole;
  };
  void apply(const Dtype& dtype, const char* items, const Shape& shape, float* out,
             const Within& within) const;

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::vector<double> means_;
  std::vector<double> factors_;
  std::optional<int64_t> axis_;
};

/// Set for integers whose name suggests classes, which would lose their meaning.
std::optional<std::string> classes_warning(const std::string& name, const Dtype& dtype);

}  // namespace shardsmith
