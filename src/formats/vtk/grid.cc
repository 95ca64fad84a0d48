#include "formats/vtk/grid.h"

#include <algorithm>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"

namespace shardsmith::vtk {
namespace {

std::vector<DataArray> arrays_below(Document& document, pugi::xml_node parent, int64_t tuples) {
  std::vector<DataArray> arrays;
  for (const pugi::xml_node child : parent.children()) {
    if (!is_one_of(child.name(), {"DataArray", "Array"})) continue;
    heartbeat();
    arrays.push_back(document.read(child, tuples));
    if (arrays.back().name.empty()) arrays.back().name = fmt::format("Array{}", arrays.size());
  }
  return arrays;
}

pugi::xml_node array_named(pugi::xml_node cells, const char* name) {
  return cells.find_child_by_attribute("DataArray", "Name", name);
}

std::vector<int64_t> cell_numbers(Document& document, pugi::xml_node cells, const char* name,
                                  int64_t count = -1) {
  const pugi::xml_node element = array_named(cells, name);
  if (!element) fail<DataError>("its Cells lack the array '{}'", name);
  std::vector<int64_t> numbers = document.read(element, -1).integers();
  if (count >= 0 && std::ssize(numbers) != count) {
    fail<DataError>("it has {} cells, and {} {}", count, numbers.size(), name);
  }
  return numbers;
}

void check_below(const Lists& lists, int64_t limit, std::string_view what) {
  for (const int64_t number : lists.values) {
    if (number < 0 || number >= limit) {
      fail<DataError>("a cell names {} {}, and there are {}", what, number, limit);
    }
  }
}

// The offsets are those of the lists' ends.
Lists read_lists(Document& document, pugi::xml_node cells, const char* values, const char* offsets,
                 int64_t count) {
  Lists lists{cell_numbers(document, cells, values), cell_numbers(document, cells, offsets, count)};
  lists.starts.insert(lists.starts.begin(), 0);
  if (!std::ranges::is_sorted(lists.starts) || lists.starts.back() != std::ssize(lists.values)) {
    fail<DataError>("its {} do not ascend to the length of its {}", offsets, values);
  }
  return lists;
}

// Before VTK 9.4, a polyhedron is the number of its faces, and then each face's length and points.
void read_face_streams(Document& document, pugi::xml_node cells, Grid& grid) {
  const std::vector<int64_t> stream = cell_numbers(document, cells, "faces");
  const auto ends = cell_numbers(document, cells, "faceoffsets", grid.cells.size());
  int64_t at = 0;
  const auto next = [&] {
    if (at >= std::ssize(stream)) throw DataError("its faces are cut off");
    return stream[at++];
  };
  for (const int64_t end : ends) {
    for (int64_t faces = end > at ? next() : 0; faces > 0; --faces) {
      for (int64_t points = next(); points > 0; --points) grid.faces.values.push_back(next());
      grid.cell_faces.values.push_back(grid.faces.size());
      grid.faces.end_list();
    }
    if (end > 0 && end != at) throw DataError("its faceoffsets do not fit its faces");
    grid.cell_faces.end_list();
  }
}

void read_cells(Document& document, pugi::xml_node cells, int64_t count, Grid& grid) {
  grid.types = cell_numbers(document, cells, "types", count);
  grid.cells = read_lists(document, cells, "connectivity", "offsets", count);
  check_below(grid.cells, grid.points.tuples(), "point");
  // VTK 9 exchanged two edges of Lagrange hexahedra, and raised the files' version for it.
  for (int64_t i = 0; document.version() < 2.1 && i < count; ++i) {
    int64_t* const points = grid.cells.values.data() + grid.cells.starts[i];
    if (grid.types[i] == 72 && grid.cells[i].size() == 27) std::swap(points[18], points[19]);
  }
  if (std::ranges::count(grid.types, kPolyhedron) == 0) return;
  if (!array_named(cells, "face_connectivity").empty()) {
    grid.faces = read_lists(document, cells, "face_connectivity", "face_offsets", -1);
    grid.cell_faces =
        read_lists(document, cells, "polyhedron_to_faces", "polyhedron_offsets", count);
    check_below(grid.cell_faces, grid.faces.size(), "face");
    std::vector<int64_t> uses(grid.faces.size());
    for (const int64_t face : grid.cell_faces.values) {
      if (++uses[face] > 4) fail<DataError>("more than 4 polyhedra share face {}", face);
    }
  } else {
    read_face_streams(document, cells, grid);
  }
  check_below(grid.faces, grid.points.tuples(), "point");
}

std::vector<bool> ghost_cells(const Grid& piece) {
  std::vector<bool> is_ghost(piece.types.size());
  for (const DataArray& array : piece.cell_data) {
    if (!is_one_of(array.name, {"vtkGhostType", "vtkGhostLevels"})) continue;
    // Of a type's bits, the lowest marks a duplicate.
    const int64_t mask = array.name == "vtkGhostType" ? 1 : -1;
    const std::vector<int64_t> marks = array.integers();
    for (size_t i = 0; i < is_ghost.size(); ++i) is_ghost[i] = (marks[i] & mask) != 0;
  }
  return is_ghost;
}

void append_tuples(const DataArray& from, const std::vector<bool>& is_dropped, DataArray& to) {
  if (from.dtype != to.dtype || from.components != to.components) {
    fail<DataError>("its pieces have different types for '{}'", printable(from.name));
  }
  const int64_t width = from.tuple_bytes();
  for (size_t i = 0; i < is_dropped.size(); ++i) {
    if (!is_dropped[i]) to.bytes.append(from.bytes, i * width, width);
  }
}

void append_arrays(const std::vector<DataArray>& from, const std::vector<bool>& is_dropped,
                   bool is_first, std::vector<DataArray>& to) {
  if (is_dropped.empty()) return;
  if (is_first) to.clear();
  for (size_t i = 0; is_first && i < from.size(); ++i) {
    to.push_back({from[i].name, from[i].dtype, from[i].components});
  }
  for (DataArray& joined : to) {
    const auto own = std::ranges::find(from, joined.name, &DataArray::name);
    if (own == from.end())
      fail<DataError>("only some of its pieces have '{}'", printable(joined.name));
    append_tuples(*own, is_dropped, joined);
  }
  if (from.size() != to.size()) throw DataError("its pieces do not have the same arrays");
}

void append_piece(const Grid& piece, bool has_faces, Grid& grid) {
  const std::vector<bool> is_ghost = ghost_cells(piece);
  std::vector<bool> is_dropped(piece.points.tuples());
  for (const bool ghosts : {true, false}) {
    for (int64_t i = 0; i < piece.cells.size(); ++i) {
      if (is_ghost[i] != ghosts) continue;
      for (const int64_t point : piece.cells[i]) is_dropped[point] = ghosts;
    }
  }
  std::vector<int64_t> numbers(is_dropped.size());
  for (int64_t i = 0, next = grid.points.tuples(); i < std::ssize(numbers); ++i) {
    numbers[i] = is_dropped[i] ? -1 : next++;
  }
  append_arrays(piece.point_data, is_dropped, grid.points.bytes.empty(), grid.point_data);
  append_arrays(piece.cell_data, is_ghost, grid.types.empty(), grid.cell_data);
  append_tuples(piece.points, is_dropped, grid.points);

  const auto append = [&](std::span<const int64_t> points, Lists& lists) {
    for (const int64_t point : points) lists.values.push_back(numbers[point]);
    lists.end_list();
  };
  for (int64_t i = 0; i < piece.cells.size(); heartbeat_at(i++)) {
    if (is_ghost[i]) continue;
    grid.types.push_back(piece.types[i]);
    append(piece.cells[i], grid.cells);
    if (piece.types[i] == kPolyhedron) {
      for (const int64_t face : piece.cell_faces[i]) {
        grid.cell_faces.values.push_back(grid.faces.size());
        append(piece.faces[face], grid.faces);
      }
    }
    if (has_faces) grid.cell_faces.end_list();
  }
}

}  // namespace

void read_pieces(Document& document, std::vector<Grid>& pieces) {
  if (document.type() != "UnstructuredGrid") {
    fail<DataError>("it is VTK's {}. Save it as an unstructured grid, in a .vtu file.",
                    printable(document.type()));
  }
  for (const pugi::xml_node piece : document.body().children("Piece")) {
    const int64_t points = count_in(piece, "NumberOfPoints");
    const int64_t cells = count_in(piece, "NumberOfCells");
    if (points == 0 && cells == 0) continue;
    Grid& grid = pieces.emplace_back();
    grid.points = document.read(piece.child("Points").child("DataArray"), points);
    if (grid.points.components > 3 || grid.points.dtype == "|S1") {
      throw DataError("its Points are not up to 3 numbers each");
    }
    if (cells > 0) read_cells(document, piece.child("Cells"), cells, grid);
    grid.point_data = arrays_below(document, piece.child("PointData"), points);
    if (cells > 0) grid.cell_data = arrays_below(document, piece.child("CellData"), cells);
  }
}

std::vector<DataArray> read_field_data(Document& document) {
  const pugi::xml_node own = document.body().child("FieldData");
  return arrays_below(document,
                      !own.empty() ? own : document.body().child("Piece").child("FieldData"), -1);
}

Grid join_pieces(std::vector<Grid> pieces) {
  if (pieces.size() < 2) return pieces.empty() ? Grid() : std::move(pieces[0]);
  const bool has_faces =
      std::ranges::any_of(pieces, [](const Grid& piece) { return piece.cell_faces.size() > 0; });
  Grid grid{.points = {"", pieces[0].points.dtype, pieces[0].points.components}};
  for (Grid& piece : pieces) append_piece(std::exchange(piece, {}), has_faces, grid);
  check_below(grid.faces, grid.points.tuples(), "point");
  return grid;
}

}  // namespace shardsmith::vtk
