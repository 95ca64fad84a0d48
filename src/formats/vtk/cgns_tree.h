#pragma once

// Grids as a CGNS tree, named as PLAID names its own. docs/simulations.md has the layout.

#include <optional>
#include <string>
#include <vector>

#include "formats/cgns/tree.h"
#include "formats/vtk/grid.h"

namespace shardsmith::vtk {

/// What one time has.
struct Contents {
  /// By the zones' names.
  std::vector<std::pair<std::string, Grid>> grids;
  std::vector<DataArray> field_data;
  std::optional<double> time;
  /// How many files have given their field data.
  int64_t files = 0;
};

/// Throws DataError.
cgns::Tree to_cgns(Contents contents);

}  // namespace shardsmith::vtk
