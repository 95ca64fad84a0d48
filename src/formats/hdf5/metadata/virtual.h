#pragma once

// Appendix D: the mappings by which a virtual dataset takes its values from other datasets.

#include <string>
#include <vector>

#include "formats/hdf5/metadata/layout.h"

namespace shardsmith::hdf5 {

/// Along one axis: `count` blocks of indices, which start `stride` apart.
struct Stripes {
  /// For the count or the block, where they follow the source's extent.
  static constexpr int64_t kUnlimited = -1;

  int64_t start = 0;
  int64_t stride = 1;
  int64_t count = 1;
  int64_t block = 1;

  bool is_unlimited() const { return count == kUnlimited || block == kUnlimited; }
};
using Hyperslab = std::vector<Stripes>;

/// Some elements of a dataset, which count in C order.
struct Selected {
  bool is_all = false;
  std::vector<Hyperslab> slabs;
};

struct Mapping {
  /// "." is the file that has the mapping. In both names, %b stands for the number of a block of
  /// `place`, and %% for a percent sign.
  std::string_view file;
  std::string_view dataset;
  Selected taken;
  Selected place;
};

/// Their names last as long as the file.
std::vector<Mapping> read_mappings(const File& file, const Layout& layout);

}  // namespace shardsmith::hdf5
