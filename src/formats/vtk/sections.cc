#include "formats/vtk/sections.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>

#include "base/fail.h"
#include "base/hash.h"
#include "base/heartbeat.h"
#include "formats/cgns/element_types.h"
#include "formats/vtk/cell_types.h"

namespace shardsmith::vtk {
namespace {

// The elements of one dimension, with nodes counted from 1. A polyhedron has none.
struct Gathered {
  std::vector<int8_t> types;
  Lists nodes;
  std::vector<int64_t> cells;

  void end_element(int64_t type, int64_t cell) {
    types.push_back(static_cast<int8_t>(type));
    nodes.end_list();
    cells.push_back(cell);
  }
  void add(int64_t type, int64_t cell, std::span<const int64_t> points) {
    for (const int64_t point : points) nodes.values.push_back(point + 1);
    end_element(type, cell);
  }
};

// Several vertices, a line of several segments and a strip of triangles become one element each.
void gather_run(int64_t cell, std::span<const int64_t> points, size_t dimension, Gathered& to) {
  constexpr std::array kTypes = {2, 3, 5};
  if (points.size() <= dimension) fail<DataError>("cell {} has too few points", cell);
  for (size_t i = 0; i + dimension < points.size(); ++i) {
    to.add(kTypes.at(dimension), cell, points.subspan(i, dimension + 1));
    // Every other triangle of a strip is turned over.
    if (dimension == 2 && i % 2 == 1)
      std::swap(to.nodes.values.end()[-3], to.nodes.values.end()[-2]);
  }
}

std::array<Gathered, 4> gather_cells(const Grid& grid) {
  std::array<Gathered, 4> by_dimension;
  for (int64_t cell = 0; cell < grid.cells.size(); heartbeat_at(cell++)) {
    const int64_t type = grid.types[cell];
    const std::span<const int64_t> points = grid.cells[cell];
    if (type == 2 || type == 4 || type == 6) {
      gather_run(cell, points, (type / 2) - 1, by_dimension.at((type / 2) - 1));
    } else if (type == 7) {
      by_dimension[2].add(cgns::kPolygons, cell, points);
    } else if (type == kPolyhedron) {
      by_dimension[3].end_element(cgns::kPolyhedra, cell);
    } else {
      const auto& [element, order] = cell_type(type, std::ssize(points));
      Gathered& to = by_dimension.at(cgns::element_type(element)->shape->dimension);
      for (size_t i = 0; i < points.size(); ++i) {
        to.nodes.values.push_back(points[order.empty() ? i : order[i]] + 1);
      }
      to.end_element(element, cell);
    }
  }
  return by_dimension;
}

// CGNS cannot mix polygons or polyhedra with other elements, so those become such too.
void check_linear(const Gathered& elements) {
  for (const int8_t number : elements.types) {
    const cgns::ElementType* const type = cgns::element_type(number);
    if (type != nullptr && type->order > 1) {
      throw DataError(
          "it mixes polygons or polyhedra with cells of a higher order, as CGNS cannot");
    }
  }
}

// Each face once. The second cell that has it names it with a minus sign.
class SharedFaces {
 public:
  int64_t add(std::span<const int64_t> nodes) {
    sorted_.assign(nodes.begin(), nodes.end());
    std::ranges::sort(sorted_);
    const auto [known, is_new] =
        numbers_.try_emplace(hash128(bytes_of(std::span(sorted_))), faces.size() + 1);
    if (!is_new) return -known->second;
    faces.values.insert(faces.values.end(), nodes.begin(), nodes.end());
    faces.end_list();
    return known->second;
  }

  Lists faces;

 private:
  std::vector<int64_t> sorted_;
  std::unordered_map<Digest, int64_t, DigestHash> numbers_;
};

void add_polyhedra(const Grid& grid, Gathered solids, std::vector<Section>& sections) {
  SharedFaces shared;
  Lists cells;
  std::vector<int64_t> nodes;
  const auto end_face = [&] {
    cells.values.push_back(shared.add(nodes));
    nodes.clear();
  };
  for (int64_t i = 0; i < solids.nodes.size(); heartbeat_at(i++)) {
    if (const cgns::ElementType* const type = cgns::element_type(solids.types[i])) {
      for (const cgns::ElementShape::Face& face : type->shape->faces) {
        for (const int8_t corner : face) {
          if (corner >= 0) nodes.push_back(solids.nodes[i][corner]);
        }
        end_face();
      }
    } else {
      for (const int64_t face : grid.cell_faces[solids.cells[i]]) {
        for (const int64_t point : grid.faces[face]) nodes.push_back(point + 1);
        end_face();
      }
    }
    if (cells.starts.back() == std::ssize(cells.values)) {
      fail<DataError>("cell {} is a polyhedron without faces", solids.cells[i]);
    }
    cells.end_list();
  }
  sections.push_back({"Faces_NGON_n", cgns::kPolygons, 2, 0, std::move(shared.faces)});
  sections.push_back(
      {"Elements_NFACE_n", cgns::kPolyhedra, 3, 0, std::move(cells), std::move(solids.cells)});
}

Section plain_section(Gathered elements, int dimension) {
  const std::vector<int8_t>& types = elements.types;
  Section section{.dimension = dimension, .cells = std::move(elements.cells)};
  if (std::ranges::count(types, cgns::kPolygons) > 0) {
    check_linear(elements);
    section.name = "Elements_NGON_n";
    section.type = cgns::kPolygons;
    section.entries = std::move(elements.nodes);
  } else if (std::ranges::count(types, types[0]) == std::ssize(types)) {
    const cgns::ElementType& type = *cgns::element_type(types[0]);
    section.name = dimension == 0 ? "Elements_NODE"
                                  : fmt::format("Elements_{}_{}", type.shape->name, type.nodes);
    section.type = static_cast<uint8_t>(types[0]);
    section.entries = std::move(elements.nodes);
  } else {
    section.name = fmt::format("Elements_MIXED_{}D", dimension);
    section.type = cgns::kMixed;
    std::vector<int64_t>& values = section.entries.values;
    for (int64_t i = 0; i < elements.nodes.size(); ++i) {
      values.push_back(types[i]);
      values.insert(values.end(), elements.nodes[i].begin(), elements.nodes[i].end());
      section.entries.end_list();
    }
  }
  return section;
}

}  // namespace

std::vector<Section> sections_of(const Grid& grid) {
  std::array<Gathered, 4> by_dimension = gather_cells(grid);
  std::vector<Section> sections;
  for (int dimension = 3; dimension >= 0; --dimension) {
    Gathered& elements = by_dimension.at(dimension);
    if (std::ranges::count(elements.types, cgns::kPolyhedra) > 0) {
      check_linear(elements);
      add_polyhedra(grid, std::move(elements), sections);
    } else if (!elements.types.empty()) {
      sections.push_back(plain_section(std::move(elements), dimension));
    }
  }
  for (int64_t next = 1; Section& section : sections) {
    section.first = std::exchange(next, next + section.entries.size());
  }
  return sections;
}

}  // namespace shardsmith::vtk
