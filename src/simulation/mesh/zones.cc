#include "simulation/mesh/zones.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith::mesh {
namespace {

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Sets the array's item, if its shape has room for its extents.
bool fits_extents(ZoneArray& array) {
  const Shape& shape = array.node->shape;
  const auto found = std::ranges::search(shape, array.extents);
  if (!found.empty()) {
    array.leading_axes = found.begin() - shape.begin();
    array.item.assign(shape.begin(), found.begin());
    array.item.insert(array.item.end(), found.end(), shape.end());
    return true;
  }
  // PLAID flattens a structured zone's fields.
  return without_ones(shape) == without_ones(array.extents) ||
         shape == Shape{volume(array.extents)};
}

Location location_below(const StepTree& tree, const Zone& zone, const StoredNode* parent) {
  if (tree.named(parent, "PointList") != nullptr || tree.named(parent, "PointRange") != nullptr) {
    return Location::kElsewhere;
  }
  const std::string written = tree.text(tree.labelled(parent, "GridLocation_t"));
  if (is_one_of(written, {"", "Vertex"})) return zone.points;
  return written == "CellCenter" ? Location::kCell : Location::kElsewhere;
}

void add_arrays(const StepTree& tree, const StoredNode* parent, Zone& zone) {
  const Location location = location_below(tree, zone, parent);
  ZoneArray common{.is_coordinate = parent->label.ends_with("Coordinates_t"),
                   .is_usual = parent->label != "DiscreteData_t",
                   .extents = zone.extents(location)};
  common.rind.resize(common.extents.size());
  const Integers rind = tree.integers(tree.labelled(parent, "Rind_t"));
  for (int64_t i = 0; i < std::min(rind.size(), 2 * std::ssize(common.extents)); ++i) {
    if (rind[i] < 0 || rind[i] > INT32_MAX) {
      fail<DataError>("'{}' has a rind of {}", printable(parent->path), rind[i]);
    }
    common.extents[i / 2] += rind[i];
    if (i % 2 == 0) common.rind[i / 2] = rind[i];
  }
  for (const StoredNode* node : tree.children(parent, "DataArray_t")) {
    if (node->dtype.empty()) continue;
    ZoneArray& array = zone.arrays.emplace_back(common);
    array.node = node;
    if (node->dtype != "|S1" && fits_extents(array)) array.location = location;
  }
}

// A step of a moving mesh has the original grid beside the one that a pointer gave it.
const StoredNode* current_grid(const StepTree& tree, const StoredNode* zone,
                               std::string_view kind) {
  const std::string usual = fmt::format("{}Coordinates", kind);
  const std::vector<const StoredNode*> grids = tree.children(zone, usual + "_t");
  if (grids.size() < 2) return grids.empty() ? nullptr : grids[0];
  std::vector<const StoredNode*> pointed = grids;
  const StoredNode* const data =
      tree.labelled(zone, kind == "Grid" ? "ZoneIterativeData_t" : "ParticleIterativeData_t");
  const auto names = tree.names(data != nullptr ? tree.named(data, usual + "Pointers") : nullptr);
  std::erase_if(pointed, [&](const StoredNode* grid) {
    return std::ranges::count(names, name_of(*grid)) == 0;
  });
  if (pointed.size() == 1) return pointed[0];
  const StoredNode* const original = tree.named(zone, usual);
  return original != nullptr ? original : grids[0];
}

Zone read_zone(const StepTree& tree, const StoredNode* base, const StoredNode* node,
               Location points) {
  Zone zone{.base = base, .node = node, .points = points};
  const bool has_cells = node->label == "Zone_t";
  const Integers sizes = tree.integers(node);
  const int64_t axes = has_cells ? sizes.size() / 3 : sizes.size();
  const std::string type = tree.text(tree.labelled(node, "ZoneType_t"));
  zone.is_structured = type == "Structured" || (type.empty() && axes > 1);
  if (axes < 1 || axes > (zone.is_structured ? 3 : 1) || (has_cells && sizes.size() % 3 != 0)) {
    fail<DataError>("the zone '{}' has {} numbers for its size, where CGNS has 3 for each axis",
                    printable(node->path), sizes.size());
  }
  for (int64_t axis = 0; axis < axes; ++axis) {
    zone.vertices.push_back(sizes[axis]);
    zone.cells.push_back(has_cells ? sizes[axes + axis] : 0);
    if (zone.is_structured) zone.cells.back() = std::max<int64_t>(sizes[axis], 2) - 1;
  }
  if (std::max(zone.count(Location::kVertex), zone.count(Location::kCell)) > INT64_MAX / 64) {
    fail<DataError>("the zone '{}' has an impossible size", printable(node->path));
  }
  if (const StoredNode* grid = current_grid(tree, node, has_cells ? "Grid" : "Particle")) {
    add_arrays(tree, grid, zone);
  }
  for (const char* label : {"FlowSolution_t", "ParticleSolution_t", "DiscreteData_t"}) {
    for (const StoredNode* solution : tree.children(node, label)) add_arrays(tree, solution, zone);
  }
  return zone;
}

}  // namespace

Mesh::Mesh(const Sample& sample, size_t step) : tree(sample, step) {
  for (const char* label : {"Zone_t", "ParticleZone_t"}) {
    const Location points = zones.empty() ? Location::kVertex : Location::kParticle;
    for (const StoredNode* base : tree.children(nullptr, "CGNSBase_t")) {
      for (const StoredNode* node : tree.children(base, label)) {
        zones.push_back(read_zone(tree, base, node, points));
      }
    }
  }
}

}  // namespace shardsmith::mesh
