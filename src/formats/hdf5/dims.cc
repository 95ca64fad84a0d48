#include "formats/hdf5/dims.h"

#include <algorithm>

#include "base/json_text.h"
#include "formats/hdf5/metadata/attributes.h"
#include "formats/hdf5/names.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/walk.h"
#include "shardsmith/error.h"

namespace shardsmith::hdf5 {
namespace {

// A dimension's name is that of the link to its dataset, which is known by its address or its id.
class DimensionSearch {
 public:
  DimensionSearch(const Object& dataset, size_t rank)
      : names(rank), ids_(dimension_ids(dataset, rank)), scales_(dimension_scales(dataset, rank)) {
    if (is_dimension(dataset) && (rank == 1 || !ids_.empty())) scales_[0] = dataset.address();
  }

  bool is_netcdf() const { return !ids_.empty(); }

  bool is_done() const {
    for (size_t axis = 0; axis < names.size(); ++axis) {
      if (names[axis].empty() && (scales_[axis] != kUndefined || is_netcdf())) return false;
    }
    return true;
  }

  void see(const Link& link, const Object* object) {
    if (link.kind != Link::kHard) return;
    const std::optional<uint64_t> id =
        object != nullptr && is_netcdf() ? id_of_dimension(*object) : std::nullopt;
    for (size_t axis = 0; axis < names.size(); ++axis) {
      const bool is_it =
          scales_[axis] != kUndefined ? scales_[axis] == link.address : id && id == ids_[axis];
      if (is_it && names[axis].empty()) names[axis] = as_utf8(link.name);
    }
  }

  Dims names;

 private:
  std::vector<uint64_t> ids_;
  std::vector<uint64_t> scales_;
};

// Scales usually lie in the dataset's group or above it, where the links alone name them.
void search_file(const FilePtr& file, std::string path, DimensionSearch& search) {
  while (!search.is_done() && path.find('/') != std::string::npos) {
    path.resize(path.rfind('/'));
    const std::optional<Object> group = find_object(file, path);
    if (!group || group->file() != file || !group->is_group()) continue;
    for (const Link& link : links_of(*group)) search.see(link, nullptr);
  }
  if (search.is_done()) return;
  walk_members(Object::root_of(file), [&](const std::string&, const Link& link,
                                          const Object* object) { search.see(link, object); });
}

}  // namespace

Dims dims_of(const Object& dataset, const std::string& path) {
  const size_t rank = read_dataspace(dataset.get(Message::kDataspace)).shape.size();
  if (rank == 0) return {};
  DimensionSearch search(dataset, rank);
  try {
    search_file(dataset.file(), path, search);
  } catch (const DataError&) {
    // Damage elsewhere in the file costs the names, and not the values.
    search.names.assign(rank, "");
  }
  const std::optional<Attribute> found = find_attribute(dataset, kLabelsAttribute);
  const std::optional<Texts> labels = found ? found->texts() : std::nullopt;
  for (size_t axis = 0; labels && labels->texts.size() == rank && axis < rank; ++axis) {
    const bool is_named = search.is_netcdf() && !search.names[axis].empty();
    if (!is_named && !labels->texts[axis].empty())
      search.names[axis] = as_utf8(labels->texts[axis]);
  }
  return std::ranges::all_of(search.names, &std::string::empty) ? Dims() : search.names;
}

}  // namespace shardsmith::hdf5
