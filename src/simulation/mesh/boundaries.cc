#include "simulation/mesh/boundaries.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"

namespace shardsmith::mesh {
namespace {

int64_t type_number(std::string_view name) {
  // From number 2 on.
  // clang-format off
  static constexpr std::array<std::string_view, 23> kNames = {
      "BCAxisymmetricWedge", "BCDegenerateLine", "BCDegeneratePoint", "BCDirichlet",
      "BCExtrapolate", "BCFarfield", "BCGeneral", "BCInflow", "BCInflowSubsonic",
      "BCInflowSupersonic", "BCNeumann", "BCOutflow", "BCOutflowSubsonic", "BCOutflowSupersonic",
      "BCSymmetryPlane", "BCSymmetryPolar", "BCTunnelInflow", "BCTunnelOutflow", "BCWall",
      "BCWallInviscid", "BCWallViscous", "BCWallViscousHeatFlux", "BCWallViscousIsothermal"};
  // clang-format on
  const auto* const found = std::ranges::find(kNames, name);
  return found == kNames.end() ? 1 : 2 + (found - kNames.begin());
}

// A family is named within the zone's base, or by a path from the root.
std::string type_of_family(const StepTree& tree, const Zone& zone, std::string_view path) {
  const StoredNode* family = path.find('/') == std::string_view::npos ? zone.base : nullptr;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    if (name.empty()) continue;
    family = tree.named(family, name);
    if (family == nullptr) return "";
  }
  return tree.text(tree.labelled(family, "FamilyBC_t"));
}

// Indices from 1, with both ends included. Axes that the zone lacks have the one index 1.
struct Box {
  std::array<int64_t, 3> low = {1, 1, 1};
  std::array<int64_t, 3> high = {1, 1, 1};
};

struct Patch {
  std::string location;
  std::vector<Box> boxes;
};

Patch patch_of(const StepTree& tree, const StoredNode* node, int64_t axes) {
  Patch patch{tree.text(tree.labelled(node, "GridLocation_t"))};
  for (const std::string_view name : {"PointRange", "PointList", "ElementRange", "ElementList"}) {
    const Integers indices = tree.integers(tree.named(node, name));
    if (indices.size() == 0) continue;
    const int64_t to_end = name.ends_with("Range") ? axes : 0;
    if (indices.size() % (axes + to_end) != 0) {
      fail<DataError>("the {} of '{}' has {} numbers, and its zone has {} axes", name,
                      printable(node->path), indices.size(), axes);
    }
    for (int64_t at = 0; at < indices.size(); at += axes + to_end) {
      Box& box = patch.boxes.emplace_back();
      for (int64_t axis = 0; axis < axes; ++axis) {
        box.low[axis] = std::min(indices[at + axis], indices[at + to_end + axis]);
        box.high[axis] = std::max(indices[at + axis], indices[at + to_end + axis]);
      }
    }
    if (name.starts_with("Element") && is_one_of(patch.location, {"", "Vertex"})) {
      patch.location = "FaceCenter";
    }
    break;
  }
  if (patch.location == "Vertex") patch.location.clear();
  return patch;
}

bool is_any_face(const Patch& patch) {
  return is_one_of(patch.location, {"FaceCenter", "EdgeCenter"});
}

// Pointwise writes FaceCenter beside ranges of vertices. Faces reach the last vertex's index only
// on the axis that they look along.
bool counts_vertices(const Patch& patch, const Shape& vertices) {
  return is_any_face(patch) && std::ranges::any_of(patch.boxes, [&](const Box& box) {
           for (size_t axis = 0; axis < vertices.size(); ++axis) {
             if (box.low[axis] < box.high[axis] && box.high[axis] == vertices[axis]) return true;
           }
           return false;
         });
}

// The axis on which a box of faces has the indices of vertices. Cells have none.
std::optional<size_t> normal_axis(const Patch& patch, const Shape& vertices) {
  if (patch.location.ends_with("FaceCenter") && !is_any_face(patch)) return patch.location[0] - 'I';
  std::optional<size_t> best;
  int best_rank = 0;
  for (size_t axis = 0; is_any_face(patch) && axis < vertices.size(); ++axis) {
    const int64_t index = patch.boxes[0].low[axis];
    if (!std::ranges::all_of(patch.boxes, [&](const Box& box) {
          return box.low[axis] == index && box.high[axis] == index;
        })) {
      continue;
    }
    // In a zone that is one cell thick, every face has the index 1 on that axis.
    const int rank = index == vertices[axis] ? 4 : index != 1 ? 1 : vertices[axis] > 2 ? 3 : 2;
    if (rank > best_rank) best = axis;
    best_rank = std::max(best_rank, rank);
  }
  return best;
}

void widen_to_vertices(Patch& patch, const Shape& vertices) {
  if (patch.location.empty() || patch.boxes.empty()) return;
  const std::optional<size_t> normal = normal_axis(patch, vertices);
  for (Box& box : patch.boxes) {
    for (size_t axis = 0; axis < vertices.size(); ++axis) {
      if (axis != normal && box.high[axis] < vertices[axis]) ++box.high[axis];
    }
  }
}

std::vector<int64_t> vertices_in(const Patch& patch, Shape extents, const StoredNode& node) {
  extents.resize(3, 1);
  std::vector<int64_t> vertices;
  for (const auto& [low, high] : patch.boxes) {
    for (size_t axis = 0; axis < 3; ++axis) {
      if (low[axis] >= 1 && high[axis] <= extents[axis]) continue;
      fail<DataError>("'{}' names vertex {}, and its zone has those from 1 to {}",
                      printable(node.path), low[axis] < 1 ? low[axis] : high[axis], extents[axis]);
    }
    for (int64_t k = low[2] - 1; k < high[2]; ++k) {
      for (int64_t j = low[1] - 1; j < high[1]; ++j) {
        for (int64_t i = low[0] - 1; i < high[0]; ++i) {
          vertices.push_back(i + (extents[0] * (j + (extents[1] * k))));
        }
      }
    }
  }
  return vertices;
}

std::vector<int64_t> vertices_of_elements(const Patch& patch, const Elements& elements) {
  std::vector<int64_t> vertices;
  std::vector<int64_t> own;
  for (const Box& box : patch.boxes) {
    for (int64_t number = box.low[0]; number <= box.high[0]; heartbeat_at(number++)) {
      elements.vertices_of_element(number, own);
      vertices.insert(vertices.end(), own.begin(), own.end());
    }
  }
  return vertices;
}

}  // namespace

std::vector<Boundary> boundaries_of(const Mesh& mesh, const Zone& zone) {
  const StepTree& tree = mesh.tree;
  std::vector<Boundary> boundaries;
  for (const StoredNode* list : tree.children(zone.node, "ZoneBC_t")) {
    for (const StoredNode* node : tree.children(list, "BC_t")) {
      const std::string family = tree.text(tree.labelled(node, "FamilyName_t"));
      const bool has_family = !is_one_of(family, {"", "Null", "Unspecified"});
      int64_t type = type_number(tree.text(node));
      if (type == 1 && !family.empty()) type = type_number(type_of_family(tree, zone, family));
      boundaries.push_back(
          {node, has_family ? printable(family, 1000) : std::string(name_of(*node)), type});
    }
  }
  return boundaries;
}

std::vector<std::vector<int64_t>> vertices_on(std::span<const Boundary> boundaries,
                                              const Mesh& mesh, const Zone& zone,
                                              const MeshCache& cache) {
  std::vector<Patch> patches;
  patches.reserve(boundaries.size());
  bool faces_are_vertices = false;
  for (const Boundary& boundary : boundaries) {
    patches.push_back(patch_of(mesh.tree, boundary.node, std::ssize(zone.vertices)));
    faces_are_vertices |= counts_vertices(patches.back(), zone.vertices);
  }
  std::optional<Elements> elements;
  std::vector<std::vector<int64_t>> vertices;
  for (size_t i = 0; i < patches.size(); ++i) {
    Patch& patch = patches[i];
    if (!zone.is_structured && !patch.location.empty()) {
      if (!elements) elements.emplace(mesh, zone, cache);
      vertices.push_back(vertices_of_elements(patch, *elements));
      continue;
    }
    if (!faces_are_vertices || !is_any_face(patch)) widen_to_vertices(patch, zone.vertices);
    vertices.push_back(vertices_in(patch, zone.vertices, *boundaries[i].node));
  }
  return vertices;
}

}  // namespace shardsmith::mesh
