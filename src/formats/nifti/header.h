#pragma once

// The headers of NIfTI-1 and NIfTI-2, as nibabel understands them. Failures are DataErrors.

#include <optional>
#include <string_view>
#include <vector>

#include "formats/numpy/dtype.h"

namespace shardsmith::nifti {

/// Enough for either version.
constexpr size_t kLongestHeader = 540;

/// Whether the bytes start with a header of either version and byte order.
bool starts_header(std::string_view bytes);
/// The same for NIfTI's forerunner, Analyze 7.5, which has no magic.
bool starts_analyze_header(std::string_view bytes);

struct Header {
  int version = 1;
  /// Its own size.
  int64_t bytes = 0;
  bool big_endian = false;
  /// Whether the values are in another file.
  bool is_pair = false;
  /// The first axis varies fastest.
  Shape shape;
  Dtype dtype;
  /// Of the values, in the file that has them.
  int64_t offset = 0;
  /// The affine, the spacing, any scaling, and what else says what the values are.
  Attributes attributes;
};

Header parse_header(std::string_view bytes);

/// Adds each extension as the attribute `extension_CODE`. `area` is what follows the header.
void add_extensions(Header& header, std::string_view area);

/// Where an array's voxels lie, if it came from a NIfTI file, even by way of another format.
struct Placement {
  /// Four rows of four.
  std::vector<double> affine;
  std::vector<double> spacing;
};
std::optional<Placement> placement_of(const Attributes& attributes);

}  // namespace shardsmith::nifti
