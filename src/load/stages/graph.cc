// Turns a column of samples into one graph of their meshes.

#include <arrow/table.h>

#include <algorithm>

#include "base/text.h"
#include "load/stages/graph_batch.h"
#include "simulation/field.h"
#include "simulation/mesh/globals.h"

namespace shardsmith {
namespace {

class GraphStage : public Stage {
 public:
  GraphStage(const Dataset& rows, const LoaderOptions& options)
      : column_(rows, options),
        named_(options.fields),
        plan_(plan_graphs(rows, options, column_, cache_, warnings_)) {}

  void apply(const Draw& draw, Batch& batch) const override {
    const BatchPtr rows = unwrap(batch.table->CombineChunksToBatch());
    std::vector<Graph> graphs(draw.items.size());
    GraphValues values{.fields = std::vector<mesh::PointValue>(plan_.fields.size())};
    for (const GraphPlan::Global& global : plan_.globals) values.globals.push_back(global.value);
    draw.for_each_row([&](size_t i) {
      const Sample sample = column_.at(*rows, i);
      find_steps(sample, column_.choose_steps(sample, draw.seeds[i]), graphs[i]);
      choose_zones(graphs[i]);
      admit_values(graphs[i], values);
      read_ahead(graphs[i]);
      for (const size_t zone : graphs[i].zones_at(kVertex)) add_part(zone, graphs[i]);
    });
    std::ranges::move(join_graphs(graphs, plan_, values), std::back_inserter(batch.tensors));
    column_.remove_from(batch, *rows);
    std::ranges::copy(warnings_.messages(), std::back_inserter(batch.warnings));
  }

  void shape_empty(Batch& batch) const override {
    for (BatchTensor& tensor : batch.tensors) {
      if (is_one_of(tensor.name, {"edge_index", "cell_index"})) tensor.shape = {2, 0};
      if (tensor.name == "ptr") tensor.shape = {1};
    }
  }

  void add_options(Hasher& hasher) const override {
    hasher.add_item("graph");
    hasher.add_number(std::ssize(named_));
    for (const std::string& field : named_) hasher.add_item(field);
  }

 private:
  using enum mesh::Location;

  void find_steps(const Sample& sample, std::span<const size_t> steps, Graph& graph) const {
    if (std::ssize(steps) != plan_.steps) {
      fail<DataError>("it has {} steps, and the first sample has {}. Say how many with steps=.",
                      steps.size(), plan_.steps);
    }
    graph.meshes.reserve(steps.size());
    for (const size_t step : steps) {
      const mesh::Mesh& mesh = graph.meshes.emplace_back(sample, step);
      check_same_zones(graph.meshes[0], mesh, kVertex);
      graph.fields.push_back(find_planned(mesh, plan_.fields));
      std::vector<const StoredNode*>& nodes = graph.globals.emplace_back();
      for (const GraphPlan::Global& global : plan_.globals) {
        nodes.push_back(find_value(global, sample, step));
      }
    }
    const mesh::Mesh& first = graph.meshes[0];
    std::vector<std::string> axes = plan_.axes;
    mesh::add_axes(first, axes);
    if (axes != plan_.axes) {
      fail<DataError>("it has the coordinates {}, and other samples {}", quoted_list(axes),
                      quoted_list(plan_.axes));
    }
    graph.positions = mesh::positions(first, axes);
    if (!plan_.has_usual_fields) return;
    std::vector<mesh::Field> all = graph.fields[0];
    all.push_back(graph.positions);
    warn_of_left_out(first, all, warnings_);
  }

  const StoredNode* find_value(const GraphPlan::Global& global, const Sample& sample,
                               size_t step) const {
    const StoredNode* node = mesh::find_global(sample, global.path, step);
    // Samples' bases and zones need not have the same names.
    for (const StoredNode* other : node == nullptr && !global.is_named
                                       ? mesh::usual_globals(sample)
                                       : std::vector<const StoredNode*>()) {
      if (node == nullptr && mesh::name_of(*other) == global.name) {
        node = mesh::find_global(sample, other->path, step);
      }
    }
    if (global.is_named) {
      if (node != nullptr) return node;
      fail<DataError>("its '{}' is missing at time {}", printable(global.name),
                      sample.times()[step]);
    }
    if (node != nullptr && global_shape(*node) == global.value.shape) return node;
    warnings_.add(fmt::format(
        "some samples lack '{}', or have it in another shape than the first. It is NaN for those, "
        "or 0 if it is integers.",
        printable(global.name)));
    return nullptr;
  }

  void choose_zones(Graph& graph) const {
    const mesh::Mesh& first = graph.meshes[0];
    auto& [vertices, cells, particles] = graph.zones;
    cells = mesh::zones_with(graph.fields[0], kCell);
    particles = mesh::zones_with(graph.fields[0], kParticle);
    const std::vector<size_t> with_values = mesh::zones_with(graph.fields[0], kVertex);
    const bool takes_all = plan_.has_usual_fields || (cells.empty() && with_values.empty());
    for (size_t zone = 0; zone < first.zones.size(); ++zone) {
      const mesh::Zone& own = first.zones[zone];
      if (own.points != kVertex || own.count(kVertex) == 0) continue;
      if (!takes_all && !std::ranges::binary_search(with_values, zone) &&
          !std::ranges::binary_search(cells, zone)) {
        warnings_.add(
            fmt::format("the graphs leave out the zone '{}', which has none of the fields",
                        printable(own.node->path)));
        continue;
      }
      const auto misfits = [](const mesh::ZoneArray& array) {
        return array.is_coordinate && array.location != kVertex;
      };
      if (!graph.positions.is_in(zone) || std::ranges::any_of(own.arrays, misfits)) {
        fail<DataError>("the zone '{}' does not have coordinates for its {} vertices",
                        printable(own.node->path), own.count(kVertex));
      }
      vertices.push_back(zone);
    }
    if (vertices.empty()) throw DataError("it has no zone with vertices");
  }

  void admit_values(const Graph& graph, GraphValues& values) const {
    values.positions.admit(graph.positions);
    for (size_t t = 0; t < graph.meshes.size(); ++t) {
      for (size_t k = 0; k < plan_.fields.size(); ++k) {
        const auto& [name, location] = plan_.fields[k];
        if (t > 0 && location != kVertex)
          check_same_zones(graph.meshes[0], graph.meshes[t], location);
        values.fields[k].admit(graph.fields[t][k]);
        warn_of_gaps(graph.meshes[t], graph.fields[t][k], name, graph.zones_at(location),
                     warnings_);
      }
      for (size_t k = 0; k < plan_.globals.size(); ++k) {
        const StoredNode* const node = graph.globals[t][k];
        if (node != nullptr) values.globals[k].admit(*node, global_shape(*node));
      }
    }
  }

  static void read_ahead(const Graph& graph) {
    std::vector<const StoredNode*> nodes;
    const auto add = [&](const mesh::Field& field) {
      for (const mesh::Field::Channel& channel : field.channels) {
        for (const size_t zone : graph.zones_at(field.location)) {
          if (channel[zone] != nullptr) nodes.push_back(channel[zone]->node);
        }
      }
    };
    add(graph.positions);
    for (const std::vector<mesh::Field>& step : graph.fields) std::ranges::for_each(step, add);
    read_fields_ahead(graph.meshes[0].tree.sample(), nodes, {}, nullptr);
  }

  void add_part(size_t number, Graph& graph) const {
    const mesh::Mesh& first = graph.meshes[0];
    const mesh::Zone& zone = first.zones[number];
    Graph::Part& part =
        graph.parts.emplace_back(Graph::Part{number, mesh::edges_of(first, zone, cache_)});
    for (const mesh::Mesh& later : std::span(graph.meshes).subspan(1)) {
      if (mesh::have_same_elements(first, zone, later, later.zones[number])) continue;
      warnings_.add("the elements change within a graph's steps, and its edges are the first's");
    }
    if (plan_.has_cell_index && std::ranges::binary_search(graph.zones_at(kCell), number)) {
      part.cell_vertices = mesh::cell_vertices_of(first, zone, cache_);
    }
    part.boundaries = mesh::boundaries_of(first, zone);
    part.boundary_vertices = mesh::vertices_on(part.boundaries, first, zone, cache_);
    for (const mesh::Boundary& boundary : part.boundaries) {
      if (std::ranges::binary_search(plan_.boundaries, boundary.name)) continue;
      warnings_.add(
          fmt::format("few samples have the boundary '{0}', so it has no mask. Add '{1}{0}' to "
                      "fields= for one.",
                      printable(boundary.name), kMaskPrefix));
    }
  }

  SampleColumn column_;
  std::vector<std::string> named_;
  mesh::MeshCache cache_;
  mutable Warnings warnings_;
  GraphPlan plan_;
};

}  // namespace

std::unique_ptr<Stage> graph_stage(const Dataset& rows, const LoaderOptions& options) {
  return options.graph ? std::make_unique<GraphStage>(rows, options) : nullptr;
}

}  // namespace shardsmith
