#pragma once

// An unstructured grid as VTK has it. Everything here throws DataError, without the file's name.

#include <span>
#include <vector>

#include "formats/vtk/document.h"

namespace shardsmith::vtk {

constexpr int64_t kPolyhedron = 42;

/// Lists of numbers, end to end.
struct Lists {
  std::vector<int64_t> values;
  std::vector<int64_t> starts = {0};

  int64_t size() const { return std::ssize(starts) - 1; }
  std::span<const int64_t> operator[](int64_t i) const {
    return std::span(values).subspan(starts[i], starts[i + 1] - starts[i]);
  }
  /// Makes a list of the values that were added since the last.
  void end_list() { starts.push_back(std::ssize(values)); }
};

/// Every number in it names a point or a face that it has.
struct Grid {
  DataArray points = {"", "<f4", 3};
  std::vector<int64_t> types;
  /// Each cell's points.
  Lists cells;
  /// If there are polyhedra: each cell's faces, and each face's points.
  Lists cell_faces;
  Lists faces;
  std::vector<DataArray> point_data;
  std::vector<DataArray> cell_data;
};

/// Appends the pieces of an UnstructuredGrid, but for those without points.
void read_pieces(Document& document, std::vector<Grid>& pieces);

std::vector<DataArray> read_field_data(Document& document);

/// One after another, without the ghost cells that repeat another piece's, and their points.
Grid join_pieces(std::vector<Grid> pieces);

}  // namespace shardsmith::vtk
