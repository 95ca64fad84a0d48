#include "formats/hdf5/netcdf.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <tuple>

#include "base/hash.h"
#include "formats/attribute.h"
#include "formats/hdf5/metadata/attributes.h"
#include "formats/hdf5/metadata/layout.h"
#include "formats/hdf5/walk.h"
#include "io/folder.h"

namespace shardsmith::hdf5 {
namespace {

constexpr std::string_view kHiddenPrefix = "_nc4_non_coord_";
constexpr const char* kDimensionId = "_Netcdf4Dimid";
constexpr const char* kDimensionIds = "_Netcdf4Coordinates";
constexpr const char* kScales = "DIMENSION_LIST";

bool has_attribute(const Object& object, const char* name) {
  return find_attribute(object, name).has_value();
}

bool is_text_starting(std::string_view packed, std::string_view start) {
  const auto value = unpack_attribute(packed);
  if (const auto* const typed = std::get_if<TypedValues>(&value))
    return typed->dtype.kind == 'S' && typed->bytes.starts_with(start);
  const auto* const texts = std::get_if<Texts>(&value);
  return texts != nullptr && texts->texts.size() == 1 && texts->texts[0].starts_with(start);
}

bool has_text(const Object& object, const char* name, std::string_view start) {
  const std::optional<Attribute> found = find_attribute(object, name);
  const std::optional<Texts> value = found ? found->texts() : std::nullopt;
  return value && value->texts.size() == 1 && value->texts[0].starts_with(start);
}

// Empty unless the attribute has just so many integers.
std::vector<uint64_t> ids_of(const Object& object, const char* name, size_t count) {
  const std::optional<Attribute> found = find_attribute(object, name);
  if (!found || found->type.type_class != Datatype::kInteger) return {};
  const Dtype& dtype = found->type.item.type;
  std::vector<uint64_t> ids;
  for (CheckedBytes<damaged_metadata> rest(found->values.rest()); rest.size() > 0;
       rest.take(dtype.bytes))
    ids.push_back(dtype.big_endian ? rest.big(0, dtype.bytes) : rest.little(0, dtype.bytes));
  ids.resize(ids.size() == count ? count : 0);
  return ids;
}

// The shapes of a file's variables. Datasets, and so dimensions, are known by their addresses.
class Variables {
 public:
  explicit Variables(const Object& root)
      : is_netcdf_(has_attribute(root, "_NCProperties") || has_attribute(root, "_nc3_strict")) {
    walk_members(root, [this](const std::string&, const Link& link, const Object* object) {
      // It could be the one that says how long a dimension is.
      expect(object != nullptr || link.kind != Link::kHard);
      if (object != nullptr && object->is_dataset()) add(*object);
    });
    for (auto& [address, variable] : variables_) {
      for (size_t axis = 0; axis < variable.shape.size(); ++axis) {
        uint64_t& dimension = variable.dimensions[axis];
        if (!variable.ids.empty() && by_id_.contains(variable.ids[axis]))
          dimension = by_id_[variable.ids[axis]];
        if (const auto length = unlimited_.find(dimension); length != unlimited_.end())
          length->second = std::max(length->second, variable.shape[axis]);
      }
    }
  }

  void lengthen(uint64_t address, Shape& shape) const {
    const auto variable = variables_.find(address);
    if (!is_netcdf_ || variable == variables_.end() || variable->second.shape != shape) return;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto length = unlimited_.find(variable->second.dimensions[axis]);
      if (length != unlimited_.end()) shape[axis] = length->second;
    }
  }

 private:
  // Writers name the dimensions by their ids, by references, or in both ways.
  struct Variable {
    Shape shape;
    std::vector<uint64_t> ids;
    std::vector<uint64_t> dimensions;
  };

  void add(const Object& dataset) {
    const Dataspace space = read_dataspace(dataset.get(Message::kDataspace));
    const size_t rank = space.shape.size();
    if (rank == 0) return;
    const uint64_t address = dataset.address();
    Variable variable{space.shape, dimension_ids(dataset, rank), dimension_scales(dataset, rank)};
    if (is_dimension(dataset)) {
      if (space.limits[0] == kUndefined) unlimited_[address] = 0;
      for (const uint64_t id : ids_of(dataset, kDimensionId, 1)) by_id_[id] = address;
      const bool is_bare = is_bare_dimension(dataset);
      is_netcdf_ = is_netcdf_ || is_bare || !by_id_.empty();
      if (is_bare) return;
      if (variable.dimensions[0] == kUndefined) variable.dimensions[0] = address;
    }
    variables_[address] = std::move(variable);
  }

  bool is_netcdf_;
  std::map<uint64_t, Variable> variables_;
  std::map<uint64_t, uint64_t> by_id_;
  /// The length of each unlimited dimension, which is that of its longest variable.
  std::map<uint64_t, int64_t> unlimited_;
};

// A pack opens every variable of a file in turn, so each thread keeps its last file's. A file that
// was written just now could change again without its time changing, and is surveyed each time.
const Variables& variables_beside(const Object& dataset) {
  thread_local std::optional<Variables> last;
  thread_local std::tuple<std::string, int64_t, int64_t> last_version;
  const std::string& path = dataset.file()->path();
  const io::Status status = path.empty() ? io::Status() : io::status(path);
  const std::tuple version(path, status.size, status.modified);
  if (last && !path.empty() && version == last_version) return *last;
  const auto age = std::chrono::system_clock::now().time_since_epoch() -
                   std::chrono::nanoseconds(status.modified);
  last_version = {};
  const Variables& surveyed = last.emplace(Object::root_of(dataset.file()));
  if (age > std::chrono::seconds(2)) last_version = version;
  return surveyed;
}

// The NC_FILL constants of netcdf.h.
std::string default_fill(const Dtype& dtype) {
  constexpr double kReal = 9.9692099683868690e+36;
  const auto item = [&](auto value) {
    std::string bytes(bytes_of(std::span(&value, 1)).substr(0, dtype.bytes));
    if (dtype.big_endian) std::ranges::reverse(bytes);
    return bytes;
  };
  if (dtype.kind == 'f' && dtype.bytes == 4) return item(static_cast<float>(kReal));
  if (dtype.kind == 'f' && dtype.bytes == 8) return item(kReal);
  if (dtype.kind == 'u') return item(dtype.bytes == 8 ? UINT64_MAX - 1 : UINT64_MAX);
  if (dtype.kind == 'i')
    return item(dtype.bytes == 8 ? INT64_MIN + 2 : 1 - (int64_t{1} << ((8 * dtype.bytes) - 1)));
  std::string zeros(dtype.bytes, '\0');
  return zeros;
}

}  // namespace

bool is_dimension(const Object& dataset) { return has_text(dataset, "CLASS", "DIMENSION_SCALE"); }

std::optional<uint64_t> id_of_dimension(const Object& object) {
  if (!object.is_dataset() || !is_dimension(object)) return std::nullopt;
  const std::vector<uint64_t> ids = ids_of(object, kDimensionId, 1);
  return ids.empty() ? std::nullopt : std::optional(ids[0]);
}

std::vector<uint64_t> dimension_ids(const Object& dataset, size_t rank) {
  return ids_of(dataset, kDimensionIds, rank);
}

std::vector<uint64_t> dimension_scales(const Object& dataset, size_t rank) {
  const std::optional<Attribute> list = find_attribute(dataset, kScales);
  std::vector<uint64_t> scales = list ? list->first_references() : std::vector<uint64_t>();
  if (scales.size() != rank) scales.assign(rank, kUndefined);
  return scales;
}

bool is_bare_dimension(const Object& dataset) {
  return has_text(dataset, "NAME", "This is a netCDF dimension but not a netCDF variable.") &&
         is_dimension(dataset);
}

std::string hidden_path(const std::string& variable) {
  return std::string(variable).insert(variable.rfind('/') + 1, kHiddenPrefix);
}

std::string variable_path(const std::string& dataset) {
  const size_t start = dataset.rfind('/') + 1;
  const std::string_view name = std::string_view(dataset).substr(start);
  if (!name.starts_with(kHiddenPrefix) || name == kHiddenPrefix) return dataset;
  return std::string(dataset).erase(start, kHiddenPrefix.size());
}

void drop_netcdf_attributes(Attributes& attributes) {
  const size_t marks = attributes.erase(kDimensionId) + attributes.erase(kDimensionIds) +
                       attributes.erase("_nc3_strict") + attributes.erase("_NCProperties");
  const auto kind = attributes.find("CLASS");
  if (marks > 0 && kind != attributes.end() && is_text_starting(kind->second, "DIMENSION_SCALE")) {
    attributes.erase(kind);
    attributes.erase("NAME");
  }
}

std::optional<Padding> padding_of(const Object& dataset, const Shape& stored, const Dtype& dtype) {
  const Dataspace space = read_dataspace(dataset.get(Message::kDataspace));
  if (space.shape != stored || std::ranges::count(space.limits, kUndefined) == 0 ||
      (!has_attribute(dataset, kDimensionIds) && !has_attribute(dataset, kScales) &&
       !is_dimension(dataset))) {
    return std::nullopt;
  }
  Shape shape = stored;
  variables_beside(dataset).lengthen(dataset.address(), shape);
  if (shape == stored) return std::nullopt;
  const std::string_view fill = read_fill(dataset).value;
  return Padding{shape, std::ssize(fill) == dtype.bytes ? std::string(fill) : default_fill(dtype)};
}

}  // namespace shardsmith::hdf5
