#include "formats/hdf5/netcdf.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <tuple>

#include "base/hash.h"
#include "formats/attribute.h"
#include "io/folder.h"

namespace shardsmith::hdf5 {
namespace {

constexpr std::string_view kHiddenPrefix = "_nc4_non_coord_";
constexpr const char* kDimensionId = "_Netcdf4Dimid";
constexpr const char* kDimensionIds = "_Netcdf4Coordinates";

bool has_attribute(hid_t object, const char* name) { return checked(H5Aexists(object, name)) > 0; }

bool is_text_starting(std::string_view packed, std::string_view start) {
  const auto value = unpack_attribute(packed);
  if (const auto* const typed = std::get_if<TypedValues>(&value))
    return typed->dtype.kind == 'S' && typed->bytes.starts_with(start);
  const auto* const texts = std::get_if<Texts>(&value);
  return texts != nullptr && texts->texts.size() == 1 && texts->texts[0].starts_with(start);
}

bool has_text(hid_t object, const char* name, std::string_view start) {
  const std::optional<std::string> value = find_attribute(object, name);
  return value && is_text_starting(*value, start);
}

bool is_dimension(hid_t dataset) { return has_text(dataset, "CLASS", "DIMENSION_SCALE"); }

// Empty unless the attribute has just so many values, and they convert to the type.
template <typename Value>
std::vector<Value> values_of(hid_t object, const char* name, hid_t type, size_t count) {
  if (count == 0 || !has_attribute(object, name)) return {};
  const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
  std::vector<Value> values(count);
  if (H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) != std::ssize(values) ||
      H5Aread(attribute, type, values.data()) < 0) {
    values.clear();
  }
  return values;
}

// H5S_UNLIMITED for an axis that may grow for ever.
std::vector<hsize_t> limits_of(hid_t space) {
  std::vector<hsize_t> limits(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, nullptr, limits.data()));
  return limits;
}

// The shapes of a file's variables. Datasets, and so dimensions, are known by their addresses.
class Variables {
 public:
  explicit Variables(hid_t file)
      : is_netcdf_(has_attribute(file, "_NCProperties") || has_attribute(file, "_nc3_strict")) {
    for (const std::string& name : stored_datasets(file))
      add(Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT)));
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
    std::vector<int> ids;
    std::vector<uint64_t> dimensions;
  };

  void add(hid_t dataset) {
    const Id space(H5Dget_space(dataset));
    const std::vector<hsize_t> limits = limits_of(space);
    const size_t rank = limits.size();
    if (rank == 0) return;
    const uint64_t address = header_address(dataset);
    Variable variable{shape_of(space), values_of<int>(dataset, kDimensionIds, H5T_NATIVE_INT, rank),
                      std::vector<uint64_t>(rank, HADDR_UNDEF)};
    if (is_dimension(dataset)) {
      if (limits[0] == H5S_UNLIMITED) unlimited_[address] = 0;
      for (const int id : values_of<int>(dataset, kDimensionId, H5T_NATIVE_INT, 1))
        by_id_[id] = address;
      const bool is_bare = is_bare_dimension(dataset);
      is_netcdf_ = is_netcdf_ || is_bare || !by_id_.empty();
      if (is_bare) return;
      variable.dimensions[0] = address;
    }
    const Id references(H5Tvlen_create(H5T_STD_REF_OBJ));
    for (size_t axis = 0;
         const hvl_t& scales : values_of<hvl_t>(dataset, "DIMENSION_LIST", references, rank)) {
      if (scales.len > 0) variable.dimensions[axis] = *static_cast<const hobj_ref_t*>(scales.p);
      H5free_memory(scales.p);
      ++axis;
    }
    variables_[address] = std::move(variable);
  }

  bool is_netcdf_;
  std::map<uint64_t, Variable> variables_;
  std::map<int, uint64_t> by_id_;
  /// The length of each unlimited dimension, which is that of its longest variable.
  std::map<uint64_t, int64_t> unlimited_;
};

// A pack opens every variable of a file in turn, so the last file's are kept. A file that was
// written just now could change again without its time changing, and is surveyed each time.
const Variables& variables_beside(hid_t dataset) {
  static std::optional<Variables> last;
  static std::tuple<std::string, int64_t, int64_t> last_version;
  const std::string path = file_name(dataset);
  const io::Status status = io::status(path);
  const std::tuple version(path, status.size, status.modified);
  if (last && version == last_version) return *last;
  const auto age = std::chrono::system_clock::now().time_since_epoch() -
                   std::chrono::nanoseconds(status.modified);
  last_version = {};
  const Variables& surveyed = last.emplace(Id(H5Iget_file_id(dataset)));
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

bool is_bare_dimension(hid_t dataset) {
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

std::optional<Padding> padding_of(hid_t dataset, const ItemType& type) {
  const Id space(H5Dget_space(dataset));
  if (!type.item.shape.empty() || std::ranges::count(limits_of(space), H5S_UNLIMITED) == 0 ||
      (!has_attribute(dataset, kDimensionIds) && !has_attribute(dataset, "DIMENSION_LIST") &&
       !is_dimension(dataset))) {
    return std::nullopt;
  }
  Padding padding{shape_of(space), default_fill(type.item.type)};
  variables_beside(dataset).lengthen(header_address(dataset), padding.shape);
  if (padding.shape == shape_of(space)) return std::nullopt;
  read_fill(Id(H5Dget_create_plist(dataset)), type, padding.fill);
  return padding;
}

}  // namespace shardsmith::hdf5
