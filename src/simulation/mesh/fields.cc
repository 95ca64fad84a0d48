#include "simulation/mesh/fields.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

#include "base/fail.h"
#include "base/text.h"
#include "simulation/field.h"
#include "simulation/piece.h"

namespace shardsmith {
namespace mesh {
namespace {

// By Location. With one of these, a name stands for the arrays that lie there.
constexpr std::array<std::string_view, 4> kPrefixes = {"Vertex/", "CellCenter/", "Particle/",
                                                       "Elsewhere/"};

struct Match {
  std::optional<Field> field;
  /// The last two arrays that one zone has for it.
  std::array<const ZoneArray*, 2> rivals{};
};

// Of the arrays that pass, those at the first location that has any.
template <typename Test>
Match match_where(const Mesh& mesh, const Test& passes) {
  Match match;
  for (size_t zone = 0; zone < mesh.zones.size(); ++zone) {
    for (const ZoneArray& array : mesh.zones[zone].arrays) {
      if ((match.field && array.location > match.field->location) || !passes(array)) continue;
      if (match.field && array.location < match.field->location) match = {};
      Field& field =
          match.field
              ? *match.field
              : match.field.emplace(Field{array.location, {Field::Channel(mesh.zones.size())}});
      const ZoneArray*& held = field.channels[0][zone];
      if (held != nullptr && held->is_usual && !array.is_usual) continue;
      if (held != nullptr && array.location != Location::kElsewhere) match.rivals = {held, &array};
      held = &array;
    }
  }
  return match;
}

Match match_name(const Mesh& mesh, std::string_view name) {
  if (name.starts_with('/')) name.remove_prefix(1);
  if (name.empty()) return {};
  Match match =
      match_where(mesh, [&](const ZoneArray& array) { return ends_like(name, array.node->path); });
  if (match.field) return match;
  return match_where(mesh, [&](const ZoneArray& array) {
    const std::string_view prefix = kPrefixes.at(static_cast<size_t>(array.location));
    return name.starts_with(prefix) && name.substr(prefix.size()) == name_of(*array.node);
  });
}

std::optional<Field> one_field(const Mesh& mesh, std::string_view name) {
  Match match = match_name(mesh, name);
  if (const auto& [one, other] = match.rivals; one != nullptr) {
    fail_ambiguous_name(name, *one->node, *other->node);
  }
  return std::move(match.field);
}

std::optional<Field> vector_field(const Mesh& mesh, std::string_view name) {
  std::optional<Field> joined;
  component_names(name, [&](const std::string& component) {
    std::optional<Field> part = one_field(mesh, component);
    if (!part || (joined && part->location != joined->location)) return false;
    if (!joined) joined = Field{.location = part->location, .is_vector = true};
    joined->channels.push_back(std::move(part->channels[0]));
    return true;
  });
  return joined;
}

void insert_arrays(const Field& field, std::unordered_set<const ZoneArray*>& arrays) {
  for (const Field::Channel& channel : field.channels)
    arrays.insert(channel.begin(), channel.end());
}

// From the shortest on. A solution's name often has its step's number.
std::vector<std::string> names_for(const ZoneArray& array, bool has_steps) {
  const std::string name(name_of(*array.node));
  const std::string_view above = cgns::parent_path(array.node->path);
  const std::string parent(above.substr(above.rfind('/') + 1));
  std::string any_step = has_steps ? split_number(parent).stem : parent;
  std::ranges::replace(any_step, '/', '*');
  return {name, std::string(kPrefixes.at(static_cast<size_t>(array.location))) + name,
          any_step + "/" + name, parent + "/" + name, array.node->path};
}

}  // namespace

bool Field::is_in(size_t zone) const {
  return std::ranges::any_of(channels, [&](const Channel& one) { return one[zone] != nullptr; });
}

const ZoneArray& Field::first() const {
  for (const Channel& channel : channels) {
    for (const ZoneArray* array : channel) {
      if (array != nullptr) return *array;
    }
  }
  throw DataError("it has no coordinates");
}

std::optional<Field> field_named(const Mesh& mesh, std::string_view name) {
  std::optional<Field> field = one_field(mesh, name);
  return field ? field : vector_field(mesh, name);
}

void add_axes(const Mesh& mesh, std::vector<std::string>& axes) {
  for (const Zone& zone : mesh.zones) {
    for (const ZoneArray& array : zone.arrays) {
      const std::string_view name = name_of(*array.node);
      if (!array.is_coordinate || array.location != Location::kVertex) continue;
      if (std::ranges::count(axes, name) == 0) axes.emplace_back(name);
    }
  }
  static constexpr std::array<std::string_view, 6> kOrder = {"CoordinateX",     "CoordinateY",
                                                             "CoordinateZ",     "CoordinateR",
                                                             "CoordinateTheta", "CoordinatePhi"};
  std::ranges::sort(axes, {}, [](const std::string& axis) {
    return std::pair(std::ranges::find(kOrder, axis), std::string_view(axis));
  });
}

Field positions(const Mesh& mesh, std::span<const std::string> axes) {
  Field field{Location::kVertex, {axes.size(), Field::Channel(mesh.zones.size())}, true};
  for (size_t zone = 0; zone < mesh.zones.size(); ++zone) {
    for (const ZoneArray& array : mesh.zones[zone].arrays) {
      if (!array.is_coordinate || array.location != Location::kVertex) continue;
      const auto axis = std::ranges::find(axes, name_of(*array.node));
      if (axis != axes.end()) field.channels[axis - axes.begin()][zone] = &array;
    }
  }
  return field;
}

const ZoneArray* first_left_out(const Mesh& mesh, std::span<const Field> fields) {
  std::unordered_set<const ZoneArray*> taken;
  for (const Field& field : fields) insert_arrays(field, taken);
  for (const Zone& zone : mesh.zones) {
    for (const ZoneArray& array : zone.arrays) {
      if (array.is_usual && !taken.contains(&array)) return &array;
    }
  }
  return nullptr;
}

std::vector<size_t> zones_with(std::span<const Field> fields, Location location) {
  std::set<size_t> zones;
  for (const Field& field : fields) {
    for (size_t zone = 0; field.location == location && zone < field.channels[0].size(); ++zone) {
      if (field.is_in(zone)) zones.insert(zone);
    }
  }
  return {zones.begin(), zones.end()};
}

}  // namespace mesh

std::vector<std::string> solution_array_names(const Sample& sample) {
  const StoredSample& stored = sample.state().stored;
  std::set<std::string_view> parents;
  std::vector<std::string> names;
  for (const int32_t position : stored.steps.at(0)) {
    const StoredNode& node = stored.nodes[position];
    if (is_one_of(node.label, {"GridCoordinates_t", "FlowSolution_t"})) parents.insert(node.path);
    const std::string_view name = mesh::name_of(node);
    if (node.label == "DataArray_t" && !node.dtype.empty() &&
        parents.contains(cgns::parent_path(node.path)) && std::ranges::count(names, name) == 0) {
      names.emplace_back(name);
    }
  }
  return names;
}

std::vector<std::string> usual_fields(const Sample& sample) {
  const mesh::Mesh first(sample, 0);
  std::vector<std::string> names;
  std::unordered_set<const mesh::ZoneArray*> named;
  for (size_t zone = 0; zone < first.zones.size(); ++zone) {
    for (const mesh::ZoneArray& array : first.zones[zone].arrays) {
      if (!array.is_usual || named.contains(&array)) continue;
      for (const std::string& name : mesh::names_for(array, sample.times().size() > 1)) {
        const auto [field, rivals] = mesh::match_name(first, name);
        if (!field || rivals[0] != nullptr || field->channels[0][zone] != &array) continue;
        mesh::insert_arrays(*field, named);
        names.push_back(name);
        break;
      }
    }
  }
  return names.empty() ? solution_array_names(sample) : names;
}

}  // namespace shardsmith
