#include "formats/vtk/cell_types.h"

#include <map>

#include "base/fail.h"

namespace shardsmith::vtk {
namespace {

// By VTK's type and the number of points.
std::map<std::pair<int64_t, int64_t>, CellType> known_cell_types() {
  // VTK has a solid's upper edges before its upright ones, and a hexahedron's faces by their axes.
  const CellType penta15 = {15, {0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 13, 14, 9, 10, 11}};
  CellType penta18 = {16, penta15.order};
  penta18.order.insert(penta18.order.end(), {15, 16, 17});
  const CellType hexa20 = {18,
                           {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 16, 17, 18, 19, 12, 13, 14, 15}};
  CellType hexa27 = {19, hexa20.order};
  hexa27.order.insert(hexa27.order.end(), {24, 22, 21, 23, 20, 25, 26});
  // A Lagrange quadrilateral's nodes follow its axes, and CGNS's go round.
  const CellType quad16 = {28, {0, 1, 2, 3, 4, 5, 6, 7, 9, 8, 11, 10, 12, 13, 15, 14}};
  const CellType quad25 = {44, {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  12, 11, 10,
                                15, 14, 13, 16, 17, 18, 21, 24, 23, 22, 19, 20}};
  const CellType tetra20 = {30,
                            {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 19, 16, 17, 18}};
  // clang-format off
  return {
      // Linear. A pixel's and a voxel's corners follow their axes.
      {{1, 1}, {2}}, {{3, 2}, {3}}, {{5, 3}, {5}}, {{8, 4}, {7, {0, 1, 3, 2}}}, {{9, 4}, {7}},
      {{10, 4}, {10}}, {{11, 8}, {17, {0, 1, 3, 2, 4, 5, 7, 6}}}, {{12, 8}, {17}}, {{13, 6}, {14}},
      {{14, 5}, {12}},
      // Quadratic, and the cubic line.
      {{21, 3}, {4}}, {{22, 6}, {6}}, {{23, 8}, {8}}, {{24, 10}, {11}}, {{25, 20}, hexa20},
      {{26, 15}, penta15}, {{27, 13}, {21}}, {{28, 9}, {9}}, {{29, 27}, hexa27},
      {{32, 18}, penta18}, {{35, 4}, {24}},
      // Lagrange.
      {{68, 2}, {3}}, {{68, 3}, {4}}, {{68, 4}, {24}}, {{68, 5}, {40}},
      {{69, 3}, {5}}, {{69, 6}, {6}}, {{69, 10}, {26}}, {{69, 15}, {42}},
      {{70, 4}, {7}}, {{70, 9}, {9}}, {{70, 16}, quad16}, {{70, 25}, quad25},
      {{71, 4}, {10}}, {{71, 10}, {11}}, {{71, 20}, tetra20},
      {{72, 8}, {17}}, {{72, 27}, hexa27},
      {{73, 6}, {14}}, {{73, 18}, penta18}};
  // clang-format on
}

}  // namespace

const CellType& cell_type(int64_t type, int64_t points) {
  static const auto known = known_cell_types();
  const auto found = known.find({type, points});
  if (found == known.end()) {
    fail<DataError>(
        "it has a cell of VTK's type {} with {} points, which is not read. ParaView's Tessellate "
        "or Tetrahedralize filter turns it into plain cells.",
        type, points);
  }
  return found->second;
}

}  // namespace shardsmith::vtk
