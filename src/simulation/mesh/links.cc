#include "simulation/mesh/links.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "simulation/mesh/elements.h"

namespace shardsmith::mesh {
namespace {

constexpr size_t kMostElementNodes = 125;

// Nodes within an edge form a chain. Those within a face, or inside, are joined to its corners.
template <typename Join>
void join_higher_order(const cgns::ElementType& type, const uint32_t* nodes, const Join& join) {
  const cgns::ElementShape& shape = *type.shape;
  const int within = type.order - 1;
  int next = shape.corners;
  for (const auto [first, last] : shape.edges) {
    uint32_t before = nodes[first];
    for (int i = 0; i < within; ++i, before = nodes[next++]) join(before, nodes[next]);
    join(before, nodes[last]);
  }
  for (const cgns::ElementShape::Face& face : shape.faces) {
    const bool is_triangle = face[3] < 0;
    const int count = is_triangle ? within * (within - 1) / 2 : within * within;
    for (int i = 0; i < count && next < type.nodes; ++i, ++next) {
      for (int corner = 0; corner < (is_triangle ? 3 : 4); ++corner) {
        join(nodes[next], nodes[face[corner]]);
      }
    }
  }
  for (; next < type.nodes; ++next) {
    for (int corner = 0; corner < shape.corners; ++corner) join(nodes[next], nodes[corner]);
  }
}

// A polyhedron's edges are those of its faces, which are elements too.
template <typename Join>
void join_elements(const Section& section, const ElementRun& run, const Join& join) {
  std::array<uint32_t, kMostElementNodes> nodes{};
  for (int64_t i = run.first; i < run.first + run.count; heartbeat_at(i++)) {
    const auto [type, start, count] = section.at(i);
    if (type == nullptr) {
      for (int64_t k = 0; k < count; ++k) {
        join(section.vertex(start + k), section.vertex(k + 1 < count ? start + k + 1 : start));
      }
      continue;
    }
    for (int64_t k = 0; k < count; ++k) nodes[k] = section.vertex(start + k);
    if (type->order > 1) {
      join_higher_order(*type, nodes.data(), join);
    } else {
      for (const auto [first, last] : type->shape->edges) join(nodes[first], nodes[last]);
    }
  }
}

// In Arrow's pool, which reuses large blocks where malloc would ask the kernel for fresh ones.
template <typename T>
struct Pooled {
  explicit Pooled(int64_t count)
      : buffer(allocate<T>(count)), values(buffer->mutable_span_as<T>()) {}

  BufferPtr buffer;
  std::span<T> values;
};

// Each edge once, as the lower neighbours of each vertex, in any order.
struct LowerNeighbours {
  std::vector<int64_t> ends;
  Pooled<uint32_t> lower;
};

LowerNeighbours lower_neighbours(const Elements& elements, uint32_t vertices) {
  const auto for_each_edge = [&](const auto& visit) {
    for (const Section& section : elements.sections()) {
      if (section.has_polyhedra()) continue;
      for (const ElementRun& run : section.runs()) {
        join_elements(section, run,
                      [&](uint32_t a, uint32_t b) { visit(std::min(a, b), std::max(a, b)); });
      }
    }
  };
  std::vector<int64_t> ends(vertices + 1);
  for_each_edge([&](uint32_t /*low*/, uint32_t high) { ++ends[high + 1]; });
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  Pooled<uint32_t> room(ends.back());
  const std::span<uint32_t> lower = room.values;
  for_each_edge([&](uint32_t low, uint32_t high) { lower[ends[high]++] = low; });

  // A vertex counts as met by itself, which drops the edges of collapsed elements.
  std::vector<uint32_t> met_by(vertices);
  std::iota(met_by.begin(), met_by.end(), 0);
  int64_t kept = 0;
  for (int64_t high = 0, i = 0; high < vertices; heartbeat_at(high++)) {
    for (; i < ends[high]; ++i) {
      const uint32_t low = lower[kept] = lower[i];
      kept += std::exchange(met_by[low], high) != high ? 1 : 0;
    }
    ends[high] = kept;
  }
  room.values = lower.first(kept);
  return {std::move(ends), std::move(room)};
}

// Dealing lists out in the order of their owners sorts them without a comparison: first the higher
// neighbours from the lower ones, and then the lower ones from those.
Links unstructured_edges(const Elements& elements, uint32_t vertices) {
  const auto [ends, room] = lower_neighbours(elements, vertices);
  const std::span<const uint32_t> lower = room.values;
  std::vector<int64_t> next_lower(vertices + 1);
  std::vector<int64_t> next_higher(vertices);
  for (const uint32_t low : lower) ++next_lower[low + 1];
  for (uint32_t vertex = 0; vertex < vertices; ++vertex) {
    next_higher[vertex] = next_lower[vertex] + ends[vertex] - (vertex > 0 ? ends[vertex - 1] : 0);
    next_lower[vertex + 1] += next_higher[vertex];
  }
  const Pooled<uint32_t> from(2 * std::ssize(lower));
  const Pooled<uint32_t> to(2 * std::ssize(lower));
  const auto put = [&](int64_t& place, uint32_t source, uint32_t target) {
    from.values[place] = source;
    to.values[place++] = target;
  };
  for (int64_t high = 0, i = 0; high < vertices; heartbeat_at(high++)) {
    for (; i < ends[high]; ++i) put(next_higher[lower[i]], lower[i], high);
  }
  for (uint32_t low = 0; low < vertices; heartbeat_at(low++)) {
    for (int64_t i = next_lower[low]; i < next_higher[low]; ++i) {
      put(next_lower[to.values[i]], to.values[i], low);
    }
  }
  return {from.buffer, to.buffer};
}

Links structured_edges(const Shape& extents) {
  // CGNS numbers vertices in Fortran order.
  const Shape reversed(extents.rbegin(), extents.rend());
  const Shape strides = strides_of(reversed);
  const int64_t vertices = volume(extents);
  int64_t count = 0;
  for (const int64_t extent : extents)
    count += vertices > 0 ? 2 * (vertices - (vertices / extent)) : 0;
  const Pooled<uint32_t> from(count);
  const Pooled<uint32_t> to(count);
  auto put = [&, place = size_t{0}](int64_t source, int64_t target) mutable {
    from.values[place] = source;
    to.values[place++] = target;
  };
  Shape position(extents.size());
  for (int64_t vertex = 0; vertex < vertices; heartbeat_at(vertex++)) {
    for (size_t axis = 0; axis < reversed.size(); ++axis) {
      if (position[axis] > 0) put(vertex, vertex - strides[axis]);
    }
    for (size_t axis = reversed.size(); axis-- > 0;) {
      if (position[axis] + 1 < reversed[axis]) put(vertex, vertex + strides[axis]);
    }
    next_position(position, reversed);
  }
  return {from.buffer, to.buffer};
}

Digest links_key(std::string_view kind, const Mesh& mesh, const Zone& zone) {
  if (std::max(zone.count(Location::kVertex), zone.count(Location::kCell)) > INT32_MAX) {
    fail<DataError>("the zone '{}' has more than {} vertices or cells, the most for a graph",
                    printable(zone.node->path), INT32_MAX);
  }
  Hasher key;
  key.add_item(kind);
  key.add_number(zone.is_structured ? 1 : 0);
  key.add_item(bytes_of(std::span(zone.vertices)));
  key.add_item(bytes_of(std::span(zone.cells)));
  for (const StoredNode* section : mesh.tree.children(zone.node, "Elements_t")) {
    Section::identify(mesh.tree, section, key);
  }
  return key.digest();
}

}  // namespace

std::shared_ptr<const Links> edges_of(const Mesh& mesh, const Zone& zone, const MeshCache& cache) {
  return cache.get(links_key("edges", mesh, zone), [&] {
    return zone.is_structured ? structured_edges(zone.vertices)
                              : unstructured_edges(Elements(mesh, zone, cache), zone.vertices[0]);
  });
}

std::shared_ptr<const Links> cell_vertices_of(const Mesh& mesh, const Zone& zone,
                                              const MeshCache& cache) {
  return cache.get(links_key("cells", mesh, zone), [&] {
    const Elements elements(mesh, zone, cache);
    if (!elements.has_cells()) {
      fail<DataError>("the elements of the zone '{}' are not its {} cells",
                      printable(zone.node->path), zone.count(Location::kCell));
    }
    std::vector<uint32_t> from;
    std::vector<uint32_t> to;
    std::vector<int64_t> vertices;
    for (int64_t cell = 0, cells = zone.count(Location::kCell); cell < cells;
         heartbeat_at(cell++)) {
      elements.vertices_of_cell(cell, vertices);
      to.insert(to.end(), vertices.begin(), vertices.end());
      from.resize(to.size(), cell);
    }
    return Links{arrow::Buffer::FromVector(std::move(from)),
                 arrow::Buffer::FromVector(std::move(to))};
  });
}

bool have_same_elements(const Mesh& mesh, const Zone& zone, const Mesh& other_mesh,
                        const Zone& other) {
  return links_key("", mesh, zone) == links_key("", other_mesh, other);
}

}  // namespace shardsmith::mesh
