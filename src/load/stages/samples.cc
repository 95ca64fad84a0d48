#include "load/stages/samples.h"

#include <arrow/array.h>
#include <arrow/table.h>

#include <algorithm>
#include <numeric>

#include "base/permutation.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "simulation/field.h"
#include "simulation/mesh/globals.h"

namespace shardsmith {
namespace {

double time_of_step(const mesh::Mesh& mesh) { return mesh.tree.sample().times()[mesh.tree.step()]; }

}  // namespace

SampleColumn::SampleColumn(const Dataset& rows, const LoaderOptions& options)
    : steps_(options.steps) {
  if (find_sample_column(*rows.schema()) >= 0) return;
  const auto need = [](const char* option) {
    return fmt::format("{} needs a column of samples, as `pack cgns` makes", option);
  };
  if (options.graph) throw UsageError(need("graph"));
  if (options.steps || options.points) throw UsageError(need(options.steps ? "steps" : "points"));
  throw UsageError(
      need("fields") +
      ", or else context or packing=\"none\" for tokens. To choose columns, use select_columns.");
}

Sample SampleColumn::at(const arrow::RecordBatch& rows, int64_t row) const {
  const auto sample = reader_.read(*rows.column(find_sample_column(*rows.schema())), row);
  if (!sample) throw DataError("its sample is null");
  return *sample;
}

Sample SampleColumn::first_of(const Dataset& rows) const {
  return at(*unwrap(rows.slice(0, 1)->CombineChunksToBatch()), 0);
}

std::vector<size_t> SampleColumn::choose_steps(const Sample& sample, uint64_t seed) const {
  const int64_t available = std::ssize(sample.times());
  const int64_t length = steps_.value_or(available);
  if (available < length) fail<DataError>("it has {} steps, and {} are wanted", available, length);
  std::vector<size_t> steps(length);
  std::iota(steps.begin(), steps.end(), pick_below(available - length + 1, derive_seed(seed, 0)));
  return steps;
}

void SampleColumn::remove_from(Batch& batch, const arrow::RecordBatch& rows) const {
  const auto repeats_global = [&](int column) {
    const auto is_it = [&](const StoredNode& node) {
      return mesh::is_plaid_global(node) && mesh::name_of(node) == rows.column_name(column);
    };
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      if (!is_valid(*rows.column_data()[column], row)) continue;
      const Sample sample = at(rows, row);
      return std::ranges::any_of(sample.state().stored.nodes, is_it);
    }
    return true;
  };
  const int samples = find_sample_column(*rows.schema());
  for (int i = rows.num_columns(); i-- > 0;) {
    if (i == samples ||
        (std::ranges::count(batch.tensors, rows.column_name(i), &BatchTensor::name) > 0 &&
         repeats_global(i))) {
      batch.table = unwrap(batch.table->RemoveColumn(i));
    }
  }
}

std::vector<PlannedField> plan_usual_fields(const mesh::Mesh& first) {
  std::vector<PlannedField> planned;
  for (const std::string& name : usual_fields(first.tree.sample())) {
    const auto field = mesh::field_named(first, name);
    if (field && field->location != mesh::Location::kElsewhere) {
      planned.push_back({name, field->location});
    }
  }
  return planned;
}

std::vector<mesh::Field> find_planned(const mesh::Mesh& mesh,
                                      std::span<const PlannedField> planned) {
  std::vector<mesh::Field> fields;
  fields.reserve(planned.size());
  for (const auto& [name, location] : planned) {
    std::optional<mesh::Field> field = mesh::field_named(mesh, name);
    // For its message, which lists the paths, if no step has the name.
    if (!field) find_field(mesh.tree.sample(), name, {});
    if (!field) {
      fail<DataError>("its '{}' is missing at time {}", printable(name), time_of_step(mesh));
    }
    if (field->location != location) {
      fail<DataError>(
          "its '{}', of shape {}, does not have a value for each of its zone's {}, as the first "
          "sample's has",
          printable(field->first().node->path), shape_text(field->first().node->shape),
          location == mesh::Location::kCell ? "cells" : "points");
    }
    fields.push_back(std::move(*field));
  }
  return fields;
}

void check_same_zones(const mesh::Mesh& first, const mesh::Mesh& later, mesh::Location location) {
  const auto is_same = [&](const mesh::Zone& a, const mesh::Zone& b) {
    const bool counts =
        (a.points == mesh::Location::kParticle) == (location == mesh::Location::kParticle);
    return !counts || a.extents(location) == b.extents(location);
  };
  if (!std::ranges::equal(first.zones, later.zones, is_same)) {
    fail<DataError>("its zones change size at time {}. Take one step at a time, with steps=1.",
                    time_of_step(later));
  }
}

void warn_of_left_out(const mesh::Mesh& mesh, std::span<const mesh::Field> fields,
                      Warnings& warnings) {
  const mesh::ZoneArray* const array = mesh::first_left_out(mesh, fields);
  if (array == nullptr) return;
  warnings.add(fmt::format(
      "the batches leave out '{}' and any others like it, since {}. Naming fields= ends this "
      "warning.",
      printable(mesh::name_of(*array->node)),
      array->location == mesh::Location::kElsewhere
          ? "it does not have one value for each vertex or cell of its zone"
          : "the first sample lacks it"));
}

void warn_of_gaps(const mesh::Mesh& mesh, const mesh::Field& field, const std::string& name,
                  std::span<const size_t> zones, Warnings& warnings) {
  for (const size_t zone : zones) {
    const auto lacks = [&](const mesh::Field::Channel& one) { return one[zone] == nullptr; };
    if (std::ranges::none_of(field.channels, lacks)) continue;
    warnings.add(fmt::format("the zone '{}' lacks '{}', which is NaN there, or 0 if it is integers",
                             printable(mesh.zones[zone].node->path), printable(name)));
    return;
  }
}

}  // namespace shardsmith
