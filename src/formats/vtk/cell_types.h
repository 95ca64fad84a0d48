#pragma once

#include <cstdint>
#include <vector>

namespace shardsmith::vtk {

/// The CGNS element that one of VTK's cells is.
struct CellType {
  int64_t element;
  /// For each of the element's nodes, its position among the cell's. Empty if they are the same.
  std::vector<int8_t> order;
};

/// For cells that are one element with a fixed number of nodes. Throws DataError for any other.
const CellType& cell_type(int64_t type, int64_t points);

}  // namespace shardsmith::vtk
