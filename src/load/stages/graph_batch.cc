#include "load/stages/graph_batch.h"

#include <algorithm>
#include <cstring>

namespace shardsmith {
namespace {

class GraphJoiner {
 public:
  GraphJoiner(std::span<const Graph> graphs, const GraphPlan& plan)
      : graphs_(graphs), plan_(plan) {}

  std::vector<BatchTensor> join(const GraphValues& values) && {
    add_positions(values.positions);
    add_links("edge_index", &Graph::Part::edges, kVertex);
    for (size_t k = 0; k < plan_.fields.size(); ++k) add_field(k, values.fields[k]);
    add_owners("batch", kVertex);
    int64_t* starts = add<int64_t>("ptr", "<i8", {std::ssize(graphs_) + 1});
    *starts = 0;
    for (size_t i = 0; i < graphs_.size(); ++i)
      starts[i + 1] = starts[i] + graphs_[i].count(kVertex);
    add_boundaries();
    if (has_fields_at(kCell)) add_owners("cell_batch", kCell);
    if (plan_.has_cell_index) add_links("cell_index", &Graph::Part::cell_vertices, kCell);
    if (has_fields_at(kParticle)) add_owners("particle_batch", kParticle);
    for (size_t k = 0; k < plan_.globals.size(); ++k) add_global(k, values.globals[k]);
    auto* times = add<double>("times", "<f8", {std::ssize(graphs_), plan_.steps});
    for (const Graph& graph : graphs_) {
      for (const mesh::Mesh& step : graph.meshes) {
        *times++ = step.tree.sample().times()[step.tree.step()];
      }
    }
    return std::move(tensors_);
  }

 private:
  using enum mesh::Location;

  template <typename T>
  T* add(std::string name, std::string dtype, Shape shape) {
    tensors_.push_back(make_tensor(std::move(name), std::move(dtype), std::move(shape)));
    return tensors_.back().bytes->mutable_data_as<T>();
  }

  std::byte* add_values(const std::string& name, int64_t count, const mesh::PointValue& value) {
    Shape shape = value.shape;
    if (plan_.has_step_axis) shape.insert(shape.begin(), plan_.steps);
    shape.insert(shape.begin(), count);
    return add<std::byte>(name, value.dtype, std::move(shape));
  }

  int64_t total(mesh::Location at) const {
    int64_t count = 0;
    for (const Graph& graph : graphs_) count += graph.count(at);
    return count;
  }

  bool has_fields_at(mesh::Location at) const {
    return std::ranges::count(plan_.fields, at, &PlannedField::location) > 0;
  }

  void add_positions(const mesh::PointValue& value) {
    const int64_t stride = value.bytes();
    auto* to = add<std::byte>("pos", value.dtype, {total(kVertex), value.shape[0]});
    for (const Graph& graph : graphs_) {
      for (const size_t zone : graph.zones_at(kVertex)) {
        mesh::copy_points(graph.meshes[0], graph.positions, zone, nullptr,
                          {value, to, stride, true});
        to += stride * graph.meshes[0].zones[zone].count(kVertex);
      }
      heartbeat();
    }
  }

  void add_field(size_t k, const mesh::PointValue& value) {
    const auto& [name, location] = plan_.fields[k];
    const int64_t bytes = value.bytes();
    std::byte* to = add_values(name, total(location), value);
    for (const Graph& graph : graphs_) {
      for (const size_t zone : graph.zones_at(location)) {
        for (int64_t t = 0; t < plan_.steps; ++t, heartbeat()) {
          mesh::copy_points(graph.meshes[t], graph.fields[t][k], zone, nullptr,
                            {value, to + (t * bytes), plan_.steps * bytes});
        }
        to += plan_.steps * bytes * graph.meshes[0].zones[zone].count(location);
      }
    }
  }

  void add_global(size_t k, const mesh::PointValue& value) {
    std::byte* to = add_values(plan_.globals[k].name, std::ssize(graphs_), value);
    for (const Graph& graph : graphs_) {
      for (int64_t t = 0; t < plan_.steps; ++t, to += value.bytes()) {
        mesh::copy_whole(graph.meshes[t].tree.sample(), graph.globals[t][k], {value, to, 0});
      }
    }
  }

  void add_owners(const char* name, mesh::Location at) {
    auto* to = add<int64_t>(name, "<i8", {total(at)});
    for (size_t i = 0; i < graphs_.size(); ++i) to = std::fill_n(to, graphs_[i].count(at), i);
  }

  static int64_t* copy_shifted(std::span<const uint32_t> numbers, int64_t shift, int64_t* to) {
    return std::ranges::transform(numbers, to, [shift](int64_t one) { return one + shift; }).out;
  }

  // The links lead from points at `source` to vertices.
  void add_links(const char* name, std::shared_ptr<const mesh::Links> Graph::Part::* member,
                 mesh::Location source) {
    int64_t count = 0;
    for (const Graph& graph : graphs_) {
      for (const Graph::Part& part : graph.parts)
        count += part.*member ? (part.*member)->size() : 0;
    }
    auto* from = add<int64_t>(name, "<i8", {2, count});
    int64_t* to = from + count;
    int64_t sources = 0;
    int64_t vertices = 0;
    for (const Graph& graph : graphs_) {
      for (const Graph::Part& part : graph.parts) {
        const mesh::Zone& zone = graph.meshes[0].zones[part.zone];
        if (const mesh::Links* links = (part.*member).get()) {
          from = copy_shifted(links->from->span_as<uint32_t>(), sources, from);
          to = copy_shifted(links->to->span_as<uint32_t>(), vertices, to);
          sources += zone.count(source);
        }
        vertices += zone.count(kVertex);
      }
      heartbeat();
    }
  }

  void add_boundaries() {
    const int64_t count = total(kVertex);
    auto* const types = add<int64_t>("boundary", "<i8", {count});
    std::fill_n(types, count, 0);
    std::vector<bool*> masks;
    for (const std::string& name : plan_.boundaries) {
      masks.push_back(add<bool>(std::string(kMaskPrefix) + name, "|b1", {count}));
      std::fill_n(masks.back(), count, false);
    }
    int64_t start = 0;
    for (const Graph& graph : graphs_) {
      for (const Graph::Part& part : graph.parts) {
        for (size_t i = 0; i < part.boundaries.size(); ++i) {
          const auto named = std::ranges::equal_range(plan_.boundaries, part.boundaries[i].name);
          bool* const mask =
              named.empty() ? nullptr : masks[named.begin() - plan_.boundaries.begin()];
          for (const int64_t vertex : part.boundary_vertices[i]) {
            types[start + vertex] = std::max(types[start + vertex], part.boundaries[i].type);
            if (mask != nullptr) mask[start + vertex] = true;
          }
        }
        start += graph.meshes[0].zones[part.zone].count(kVertex);
      }
    }
  }

  std::span<const Graph> graphs_;
  const GraphPlan& plan_;
  std::vector<BatchTensor> tensors_;
};

}  // namespace

int64_t Graph::count(mesh::Location at) const {
  int64_t total = 0;
  for (const size_t zone : zones_at(at)) total += meshes[0].zones[zone].count(at);
  return total;
}

std::vector<BatchTensor> join_graphs(std::span<const Graph> graphs, const GraphPlan& plan,
                                     const GraphValues& values) {
  return GraphJoiner(graphs, plan).join(values);
}

}  // namespace shardsmith
