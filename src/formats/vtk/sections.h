#pragma once

// A grid's cells as CGNS's sections of elements.

#include <string>
#include <vector>

#include "formats/vtk/grid.h"

namespace shardsmith::vtk {

struct Section {
  std::string name;
  int64_t type = 0;
  int dimension = 0;
  /// The number of its first element.
  int64_t first = 0;
  /// Each element's entries in ElementConnectivity.
  Lists entries;
  /// The cell that each element came from. Empty for the faces of polyhedra.
  std::vector<int64_t> cells;
};

/// One for each dimension, the highest first, with its cells in the grid's order. Polyhedra's faces
/// come before them all. Throws DataError.
std::vector<Section> sections_of(const Grid& grid);

}  // namespace shardsmith::vtk
