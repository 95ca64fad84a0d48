#include "formats/zarr/find_array.h"

#include <algorithm>

#include "io/folder.h"

namespace shardsmith::zarr {
namespace {

const Document& first_of(const Document& list) {
  return list.is_array() && !list.empty() ? list.front() : member(list, "");
}

// OME-Zarr 0.5 keeps under `ome` what earlier versions have at the top.
const Document& image_of(const Node& group) {
  const Document& own = member(group.attributes, "ome");
  return first_of(member(own.is_object() ? own : group.attributes, "multiscales"));
}

// Empty if the group stands for no array.
std::string usual_array(const Node& group) {
  const Document& finest = member(first_of(member(image_of(group), "datasets")), "path");
  if (finest.is_string()) return clean_name(finest.get<std::string>());
  const std::vector<std::string> names = list_arrays(group);
  return names.size() == 1 ? clean_name(names[0]) : "";
}

}  // namespace

Node root_at(const std::string& folder) {
  std::optional<Node> root = find_node(folder);
  if (!root) throw DataError("it is not a Zarr store");
  return std::move(*root);
}

NamedArray find_array(const std::string& folder, const std::optional<std::string>& name) {
  Node root = root_at(folder);
  std::string path = clean_name(name.value_or(""));
  if (root.is_array) {
    if (!path.empty()) throw UsageError("it is a Zarr array and no group, so it has no names");
    return {std::move(root), ""};
  }
  std::optional<Node> found = find_below(root, path);
  const bool is_group = found && !found->is_array;
  if (const std::string usual = is_group ? usual_array(*found) : ""; !usual.empty()) {
    path = io::join(path, usual);
    found = find_below(root, path);
  }
  if (found && found->is_array) return {std::move(*found), "/" + path};
  const std::vector<std::string> names = list_arrays(root);
  if (names.empty()) throw DataError("it holds no array");
  if (path.empty()) fail<UsageError>("it has several arrays. Name one of {}.", quoted_list(names));
  fail<UsageError>("it has no array '{}'.{} Name one of {}.", printable(path),
                   did_you_mean("/" + path, names), quoted_list(names));
}

Dims dims_of_image(const Node& level, size_t rank) {
  std::optional<Node> group;
  try {
    group = find_node(io::parent_of(level.folder));
  } catch (const DataError&) {
    return {};
  } catch (const StorageError&) {
    // The right to read an array need not reach the folder above it.
    return {};
  }
  if (!group) return {};
  const Document& image = image_of(*group);
  const auto is_own = [&](const Document& one) {
    return member(one, "path") == io::name_of(level.folder);
  };
  if (!std::ranges::any_of(member(image, "datasets"), is_own)) return {};
  Dims dims;
  for (const Document& axis : member(image, "axes")) {
    const Document& name = axis.is_object() ? member(axis, "name") : axis;
    if (name.is_string()) dims.push_back(name);
  }
  return dims.size() == rank ? dims : Dims();
}

}  // namespace shardsmith::zarr
