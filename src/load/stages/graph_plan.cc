#include "load/stages/graph_plan.h"

#include <arrow/table.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "simulation/field.h"
#include "simulation/mesh/boundaries.h"
#include "simulation/mesh/globals.h"

namespace shardsmith {
namespace {

// The rows that are looked at for boundaries and axes, spread evenly over the dataset.
constexpr int64_t kSurveyedRows = 64;

bool is_graph_key(std::string_view name) {
  return is_one_of(name, {"pos", "edge_index", "batch", "ptr", "boundary", "times", "cell_index",
                          "cell_batch", "particle_batch"});
}

void add_global(const std::string& name, const std::string& path, bool is_named,
                const StoredNode& node, GraphPlan& plan) {
  plan.globals.push_back({name, path, is_named, {node.dtype, global_shape(node)}});
}

void add_named(const mesh::Mesh& first, const arrow::Schema& schema, const std::string& name,
               GraphPlan& plan) {
  const Sample& sample = first.tree.sample();
  if (const auto field = mesh::field_named(first, name)) {
    if (field->location == mesh::Location::kElsewhere) {
      fail<UsageError>(
          "'{}' does not have one value for each vertex or cell of its zone, so a graph cannot "
          "hold it",
          printable(field->first().node->path));
    }
    if (is_graph_key(name)) {
      fail<UsageError>("a graph has its own '{0}'. Name the field '*/{0}'.", name);
    }
    plan.fields.push_back({name, field->location});
  } else if (name.starts_with(kMaskPrefix)) {
    plan.boundaries.push_back(name.substr(kMaskPrefix.size()));
  } else if (schema.GetFieldIndex(name) < 0 && !is_graph_key(name)) {
    const StoredNode* const node = mesh::find_global(sample, name, 0);
    if (node == nullptr) find_field(sample, name, {});
    if (node == nullptr) fail<UsageError>("the first step has no field '{}'", printable(name));
    add_global(name, name, true, *node, plan);
  }
}

void add_usual_fields(const mesh::Mesh& first, GraphPlan& plan) {
  for (PlannedField& field : plan_usual_fields(first)) {
    const bool is_position = field.location == mesh::Location::kVertex &&
                             find_planned(first, {&field, 1})[0].first().is_coordinate;
    if (is_graph_key(field.name)) field.name.insert(0, "*/");
    if (!is_position) plan.fields.push_back(std::move(field));
  }
}

// One that is a column is in the batch already.
void add_usual_globals(const Sample& sample, const arrow::Schema& schema, GraphPlan& plan) {
  std::vector<const StoredNode*> taken;
  taken.reserve(plan.globals.size());
  for (const GraphPlan::Global& named : plan.globals) {
    taken.push_back(mesh::find_global(sample, named.path, 0));
  }
  for (const StoredNode* node : mesh::usual_globals(sample)) {
    const std::string name(mesh::name_of(*node));
    const auto is_same = [&](const StoredNode* other) {
      return other->path == node->path ||
             (mesh::name_of(*other) == name && !node->is_in_file() && other->data == node->data);
    };
    if (std::ranges::any_of(taken, is_same)) continue;
    taken.push_back(node);
    const bool is_key = is_graph_key(name) ||
                        std::ranges::count(plan.fields, name, &PlannedField::name) > 0 ||
                        std::ranges::count(plan.globals, name, &GraphPlan::Global::name) > 0;
    const bool is_column = schema.GetFieldIndex(name) >= 0;
    if (is_column && !is_key && mesh::is_plaid_global(*node)) continue;
    add_global(is_key || is_column ? node->path : name, node->path, false, *node, plan);
  }
}

void survey_meshes(const Dataset& rows, const SampleColumn& column, GraphPlan& plan) {
  std::set<std::string> names(plan.boundaries.begin(), plan.boundaries.end());
  std::vector<int64_t> chosen(std::min(rows.size(), kSurveyedRows));
  for (int64_t i = 0; i < std::ssize(chosen); ++i) chosen[i] = i * rows.size() / std::ssize(chosen);
  const BatchPtr taken = unwrap(rows.take(chosen)->CombineChunksToBatch());
  for (int64_t i = 0; i < taken->num_rows(); ++i, heartbeat()) {
    try {
      const mesh::Mesh one(column.at(*taken, i), 0);
      mesh::add_axes(one, plan.axes);
      for (const mesh::Zone& zone : one.zones) {
        for (const mesh::Boundary& boundary : mesh::boundaries_of(one, zone)) {
          names.insert(boundary.name);
        }
      }
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): the row's batch reports it.
    }
  }
  plan.boundaries.assign(names.begin(), names.end());
}

}  // namespace

GraphPlan plan_graphs(const Dataset& rows, const LoaderOptions& options, const SampleColumn& column,
                      const mesh::MeshCache& cache, Warnings& warnings) {
  GraphPlan plan{.has_usual_fields = options.fields.empty()};
  if (rows.size() == 0) return plan;
  const Sample sample = column.first_of(rows);
  const mesh::Mesh first(sample, 0);
  if (first.zones.empty()) throw UsageError("graph needs meshes, and the first sample has no zone");
  plan.steps = options.steps.value_or(std::ssize(sample.times()));
  plan.has_step_axis = options.steps || plan.steps > 1;

  if (plan.has_usual_fields) add_usual_fields(first, plan);
  for (std::set<std::string> seen; const std::string& name : options.fields) {
    if (seen.insert(name).second) add_named(first, *rows.schema(), name, plan);
  }
  add_usual_globals(sample, *rows.schema(), plan);
  survey_meshes(rows, column, plan);
  for (const std::string& axis : plan.axes) {
    if (is_one_of(axis, {"CoordinateX", "CoordinateY", "CoordinateZ"})) continue;
    warnings.add(
        fmt::format("the columns of `pos` are {}, as they are stored", quoted_list(plan.axes)));
  }

  const std::vector<mesh::Field> fields = find_planned(first, plan.fields);
  const std::vector<size_t> zones = mesh::zones_with(fields, mesh::Location::kCell);
  plan.has_cell_index = !zones.empty();
  for (const size_t zone : zones) {
    if (mesh::Elements(first, first.zones[zone], cache).has_cells()) continue;
    plan.has_cell_index = false;
    warnings.add(
        fmt::format("there is no `cell_index`, since the elements of '{}' are not its cells",
                    printable(first.zones[zone].node->path)));
    break;
  }
  return plan;
}

}  // namespace shardsmith
