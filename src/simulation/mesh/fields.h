#pragma once

// A field is the arrays of one name in all zones. docs/meshes.md has the rules for names.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "simulation/mesh/zones.h"

namespace shardsmith {

/// A name for each of the first step's coordinates and solutions' arrays.
std::vector<std::string> usual_fields(const Sample& sample);

/// The distinct names of the arrays in the first step's coordinates and solutions, wherever in the
/// tree those lie.
std::vector<std::string> solution_array_names(const Sample& sample);

namespace mesh {

/// It points into a Mesh.
struct Field {
  /// For each zone its array, or null.
  using Channel = std::vector<const ZoneArray*>;

  Location location;
  /// One, unless it is a vector that is joined from its components.
  std::vector<Channel> channels;
  bool is_vector = false;

  bool is_in(size_t zone) const;
  /// Any of its arrays.
  const ZoneArray& first() const;
};

/// Throws UsageError if one zone has two arrays that the name stands for.
std::optional<Field> field_named(const Mesh& mesh, std::string_view name);

/// The names of the vertices' coordinates, added to `axes`, in which X, Y and Z come first.
void add_axes(const Mesh& mesh, std::vector<std::string>& axes);
/// The vector of those coordinates.
Field positions(const Mesh& mesh, std::span<const std::string> axes);

/// The first of the mesh's usual arrays that is in none of the fields, or null.
const ZoneArray* first_left_out(const Mesh& mesh, std::span<const Field> fields);

/// The numbers of the zones that have any of the fields which lie at that location.
std::vector<size_t> zones_with(std::span<const Field> fields, Location location);

}  // namespace mesh
}  // namespace shardsmith
