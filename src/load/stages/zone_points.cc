#include "load/stages/zone_points.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/permutation.h"
#include "base/text.h"
#include "simulation/mesh/elements.h"
#include "simulation/mesh/values.h"

namespace shardsmith {
namespace {

// For each of the zones, those of the ascending points that fall into it, counted from its start.
std::vector<std::vector<int64_t>> deal_to_zones(const std::vector<int64_t>& points,
                                                std::span<const int64_t> sizes) {
  std::vector<std::vector<int64_t>> dealt(sizes.size());
  size_t zone = 0;
  int64_t start = 0;
  for (const int64_t point : points) {
    while (point >= start + sizes[zone]) start += sizes[zone++];
    dealt[zone].push_back(point - start);
  }
  return dealt;
}

// Appends the mean of each cell's vertices.
void add_centres(const mesh::Mesh& mesh, const mesh::Field& positions, size_t zone,
                 std::span<const int64_t> cells, const mesh::MeshCache& cache,
                 std::vector<double>& centres) {
  if (cells.empty()) return;
  const mesh::Elements elements(mesh, mesh.zones[zone], cache);
  if (!elements.has_cells() || !positions.is_in(zone)) {
    fail<DataError>("the zone '{}' lacks the elements or coordinates of its cells",
                    printable(mesh.zones[zone].node->path));
  }
  std::vector<int64_t> vertices;
  std::vector<size_t> counts;
  for (std::vector<int64_t> own; const int64_t cell : cells) {
    elements.vertices_of_cell(cell, own);
    vertices.insert(vertices.end(), own.begin(), own.end());
    counts.push_back(own.size());
  }
  mesh::PointValue value;
  value.admit(positions);
  const BufferPtr bytes = allocate<char>(value.bytes() * std::ssize(vertices));
  mesh::copy_points(mesh, positions, zone, &vertices,
                    {value, bytes->mutable_data_as<std::byte>(), value.bytes(), true});
  const std::vector<double> numbers = cgns::numbers_of(cgns::held_value(value.dtype, {}, bytes));
  const size_t axes = positions.channels.size();
  for (size_t first = 0; const size_t count : counts) {
    for (size_t axis = 0; axis < axes; ++axis) {
      double sum = 0;
      for (size_t i = first; i < first + count; ++i) sum += numbers.at((i * axes) + axis);
      centres.push_back(sum / static_cast<double>(count));
    }
    first += count;
  }
}

}  // namespace

std::vector<int64_t> choose_points(int64_t wanted, int64_t count, uint64_t seed) {
  const Permutation shuffled(count, seed);
  std::vector<int64_t> points(wanted);
  for (int64_t i = 0; i < wanted; ++i) points[i] = i < count ? shuffled(i) : points[i - count];
  std::ranges::sort(points);
  return points;
}

std::unique_ptr<ZonePoints> ZonePoints::plan(const Sample& first,
                                             std::span<const std::string> names,
                                             std::optional<int64_t> points) {
  const mesh::Mesh mesh(first, 0);
  auto self = std::make_unique<ZonePoints>();
  self->points_ = points;
  self->is_usual_ = names.empty();
  if (names.empty()) self->fields_ = plan_usual_fields(mesh);
  for (const std::string& name : names) {
    const auto field = mesh::field_named(mesh, name);
    if (!field || field->location == mesh::Location::kElsewhere) return nullptr;
    self->fields_.push_back({name, field->location});
  }
  if (self->fields_.empty()) return nullptr;

  for (const PlannedField& field : self->fields_) self->names_.push_back(field.name);
  self->names_.emplace_back("times");
  for (const auto& [location, name] :
       {std::pair(mesh::Location::kVertex, "points"), std::pair(mesh::Location::kCell, "cells"),
        std::pair(mesh::Location::kParticle, "particles")}) {
    const size_t count = std::ranges::count(self->fields_, location, &PlannedField::location);
    if (count == 0) continue;
    self->locations_.push_back(location);
    if (points) self->names_.emplace_back(count == self->fields_.size() ? "points" : name);
  }
  const std::vector<mesh::Field> fields = find_planned(mesh, self->fields_);
  const std::vector<size_t> zones = mesh::zones_with(fields, mesh::Location::kCell);
  const auto has_cells = [&](size_t zone) {
    return mesh::Elements(mesh, mesh.zones[zone], self->cache_).has_cells();
  };
  if (points && self->locations_.size() > 1 && !zones.empty() &&
      std::ranges::all_of(zones, has_cells)) {
    mesh::add_axes(mesh, self->axes_);
  }
  if (!self->axes_.empty()) self->names_.emplace_back("cell_pos");
  return self;
}

struct ZonePoints::Row {
  /// For each step.
  std::vector<mesh::Mesh> meshes;
  std::vector<std::vector<mesh::Field>> fields;
  uint64_t seed;
  size_t i;
  size_t count;
  std::span<BatchTensor> tensors;
  Warnings& warnings;
};

void ZonePoints::read(const Sample& sample, std::span<const size_t> steps, uint64_t seed, size_t i,
                      size_t count, std::span<BatchTensor> tensors, Warnings& warnings) const {
  Row row{{}, {}, seed, i, count, tensors, warnings};
  row.meshes.reserve(steps.size());
  for (const size_t step : steps) {
    row.fields.push_back(find_planned(row.meshes.emplace_back(sample, step), fields_));
  }
  if (is_usual_) warn_of_left_out(row.meshes[0], row.fields[0], warnings);
  for (size_t number = 0; number < locations_.size(); ++number) read_location(row, number);
}

void ZonePoints::read_location(const Row& row, size_t number) const {
  const mesh::Location location = locations_[number];
  const int64_t steps = std::ssize(row.meshes);
  for (const mesh::Mesh& later : row.meshes) check_same_zones(row.meshes[0], later, location);
  const std::vector<size_t> zones = mesh::zones_with(row.fields[0], location);
  std::vector<int64_t> sizes;
  sizes.reserve(zones.size());
  for (const size_t zone : zones) sizes.push_back(row.meshes[0].zones[zone].count(location));
  const int64_t available = std::reduce(sizes.begin(), sizes.end());
  const int64_t wanted = points_.value_or(available);
  const auto room_for = [&](BatchTensor& tensor, const std::string& dtype, Shape shape) {
    shape.insert(shape.begin(), {steps, wanted});
    return room_in(tensor, row.i, row.count, dtype, shape).data();
  };

  std::vector<std::vector<int64_t>> dealt;
  if (points_) {
    // A mesh with enough vertices may have fewer cells, and then those repeat.
    if (available < (number == 0 ? wanted : 1)) {
      fail<DataError>("it has {} {}, and {} are wanted", available,
                      names_[fields_.size() + 1 + number], wanted);
    }
    const auto points = choose_points(wanted, available, derive_seed(row.seed, 1 + number));
    BatchTensor& chosen = row.tensors[fields_.size() + 1 + number];
    std::memcpy(room_in(chosen, row.i, row.count, "<i8", {wanted}).data(), points.data(),
                8 * wanted);
    dealt = deal_to_zones(points, sizes);
  }
  for (size_t k = 0; k < fields_.size(); ++k) {
    if (fields_[k].location != location) continue;
    mesh::PointValue value;
    for (const std::vector<mesh::Field>& fields : row.fields) value.admit(fields[k]);
    const int64_t stride = value.bytes();
    std::byte* to = room_for(row.tensors[k], value.dtype, value.shape);
    for (int64_t t = 0; t < steps; ++t) {
      warn_of_gaps(row.meshes[t], row.fields[t][k], fields_[k].name, zones, row.warnings);
      for (size_t z = 0; z < zones.size(); ++z) {
        mesh::copy_points(row.meshes[t], row.fields[t][k], zones[z], points_ ? &dealt[z] : nullptr,
                          {value, to, stride});
        to += stride * (points_ ? std::ssize(dealt[z]) : sizes[z]);
      }
    }
  }
  if (location != mesh::Location::kCell || axes_.empty()) return;

  std::vector<double> centres;
  mesh::PointValue value;
  for (const mesh::Mesh& step : row.meshes) {
    const mesh::Field positions = mesh::positions(step, axes_);
    value.admit(positions);
    for (size_t z = 0; z < zones.size(); ++z) {
      add_centres(step, positions, zones[z], dealt[z], cache_, centres);
    }
  }
  const bool is_narrow = value.dtype == "<f4";
  std::byte* const to = room_for(row.tensors.back(), is_narrow ? "<f4" : "<f8", value.shape);
  if (is_narrow) {
    std::ranges::copy(centres, reinterpret_cast<float*>(to));
  } else {
    std::ranges::copy(centres, reinterpret_cast<double*>(to));
  }
}

}  // namespace shardsmith
