#pragma once

// CGNS's element types. An element's nodes are its corners, then those within each edge, then those
// within each face, and last those inside, with edges and faces in the order given here.

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace shardsmith::cgns {

constexpr int kMixed = 20;
constexpr int kPolygons = 22;
constexpr int kPolyhedra = 23;

struct ElementShape {
  using Edge = std::array<int8_t, 2>;
  /// Its corners, anticlockwise from outside. A triangle's last is -1.
  using Face = std::array<int8_t, 4>;

  std::string_view name;
  int dimension;
  int corners;
  std::span<const Edge> edges;
  /// Only solids have any.
  std::span<const Face> faces;
};

namespace shapes {

template <size_t kCount>
using Edges = std::array<ElementShape::Edge, kCount>;
template <size_t kCount>
using Faces = std::array<ElementShape::Face, kCount>;

// clang-format off
inline constexpr Edges<1> kBarEdges = {{{0, 1}}};
inline constexpr Edges<3> kTriEdges = {{{0, 1}, {1, 2}, {2, 0}}};
inline constexpr Edges<4> kQuadEdges = {{{0, 1}, {1, 2}, {2, 3}, {3, 0}}};
inline constexpr Edges<6> kTetraEdges = {{{0, 1}, {1, 2}, {2, 0}, {0, 3}, {1, 3}, {2, 3}}};
inline constexpr Edges<8> kPyraEdges = {{
    {0, 1}, {1, 2}, {2, 3}, {3, 0}, {0, 4}, {1, 4}, {2, 4}, {3, 4}}};
inline constexpr Edges<9> kPentaEdges = {{
    {0, 1}, {1, 2}, {2, 0}, {0, 3}, {1, 4}, {2, 5}, {3, 4}, {4, 5}, {5, 3}}};
inline constexpr Edges<12> kHexaEdges = {{
    {0, 1}, {1, 2}, {2, 3}, {3, 0}, {0, 4}, {1, 5}, {2, 6}, {3, 7}, {4, 5}, {5, 6}, {6, 7}, {7, 4}}};
inline constexpr Faces<4> kTetraFaces = {{
    {0, 2, 1, -1}, {0, 1, 3, -1}, {1, 2, 3, -1}, {2, 0, 3, -1}}};
inline constexpr Faces<5> kPyraFaces = {{
    {0, 3, 2, 1}, {0, 1, 4, -1}, {1, 2, 4, -1}, {2, 3, 4, -1}, {3, 0, 4, -1}}};
inline constexpr Faces<5> kPentaFaces = {{
    {0, 2, 1, -1}, {0, 1, 4, 3}, {1, 2, 5, 4}, {2, 0, 3, 5}, {3, 4, 5, -1}}};
inline constexpr Faces<6> kHexaFaces = {{
    {0, 3, 2, 1}, {0, 1, 5, 4}, {1, 2, 6, 5}, {2, 3, 7, 6}, {0, 4, 7, 3}, {4, 5, 6, 7}}};
// clang-format on

inline constexpr ElementShape kNode = {"NODE", 0, 1};
inline constexpr ElementShape kBar = {"BAR", 1, 2, kBarEdges};
inline constexpr ElementShape kTri = {"TRI", 2, 3, kTriEdges};
inline constexpr ElementShape kQuad = {"QUAD", 2, 4, kQuadEdges};
inline constexpr ElementShape kTetra = {"TETRA", 3, 4, kTetraEdges, kTetraFaces};
inline constexpr ElementShape kPyra = {"PYRA", 3, 5, kPyraEdges, kPyraFaces};
inline constexpr ElementShape kPenta = {"PENTA", 3, 6, kPentaEdges, kPentaFaces};
inline constexpr ElementShape kHexa = {"HEXA", 3, 8, kHexaEdges, kHexaFaces};

}  // namespace shapes

struct ElementType {
  const ElementShape* shape = nullptr;
  int nodes = 0;
  /// Each edge has one node fewer than this within it.
  int order = 0;
};

/// By its number in a file. Null unless that is of a type with a fixed number of nodes.
inline const ElementType* element_type(int64_t number) {
  using namespace shapes;  // NOLINT(google-build-using-namespace)
  // clang-format off
  static constexpr std::array<ElementType, 57> kTypes = {{
      {}, {}, {&kNode, 1, 1}, {&kBar, 2, 1}, {&kBar, 3, 2},
      {&kTri, 3, 1}, {&kTri, 6, 2}, {&kQuad, 4, 1}, {&kQuad, 8, 2}, {&kQuad, 9, 2},
      {&kTetra, 4, 1}, {&kTetra, 10, 2}, {&kPyra, 5, 1}, {&kPyra, 14, 2}, {&kPenta, 6, 1},
      {&kPenta, 15, 2}, {&kPenta, 18, 2}, {&kHexa, 8, 1}, {&kHexa, 20, 2}, {&kHexa, 27, 2},
      {}, {&kPyra, 13, 2}, {}, {}, {&kBar, 4, 3},
      {&kTri, 9, 3}, {&kTri, 10, 3}, {&kQuad, 12, 3}, {&kQuad, 16, 3}, {&kTetra, 16, 3},
      {&kTetra, 20, 3}, {&kPyra, 21, 3}, {&kPyra, 29, 3}, {&kPyra, 30, 3}, {&kPenta, 24, 3},
      {&kPenta, 38, 3}, {&kPenta, 40, 3}, {&kHexa, 32, 3}, {&kHexa, 56, 3}, {&kHexa, 64, 3},
      {&kBar, 5, 4}, {&kTri, 12, 4}, {&kTri, 15, 4}, {&kQuad, 16, 4}, {&kQuad, 25, 4},
      {&kTetra, 22, 4}, {&kTetra, 34, 4}, {&kTetra, 35, 4}, {&kPyra, 29, 4}, {&kPyra, 50, 4},
      {&kPyra, 55, 4}, {&kPenta, 33, 4}, {&kPenta, 66, 4}, {&kPenta, 75, 4}, {&kHexa, 44, 4},
      {&kHexa, 98, 4}, {&kHexa, 125, 4}}};
  // clang-format on
  const bool is_known = number >= 0 && number < std::ssize(kTypes) && kTypes[number].nodes > 0;
  return is_known ? &kTypes[number] : nullptr;
}

}  // namespace shardsmith::cgns
