// A node is a group with the attributes `label` and `type`. Members whose names start with a space
// are not children: ` data` is the value, with its axes reversed, and ` file` and ` path` are a
// link.

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "formats/cgns/containers.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/library.h"

namespace shardsmith::cgns {
namespace {

using hdf5::checked;
using hdf5::Id;

std::vector<std::string> members_of(hid_t group) {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5L_info_t* link, void* found) -> herr_t {
    // The library's own external link stands beside ` file` and ` path`, which we follow instead.
    if (link->type != H5L_TYPE_HARD && name[0] != ' ') return 1;
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  herr_t result = H5Literate(group, H5_INDEX_CRT_ORDER, H5_ITER_INC, nullptr, note, &names);
  if (result < 0) {
    names.clear();
    result = checked(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, note, &names));
  }
  if (result > 0) throw DataError("it has an HDF5 link that is not a CGNS link");
  return names;
}

std::string text_attribute(hid_t group, const char* name, const std::string& node) {
  const hid_t found = H5Aopen(group, name, H5P_DEFAULT);
  if (found < 0) {
    fail<DataError>("it is HDF5, but not CGNS: '{}' has no attribute '{}'", printable(node), name);
  }
  const Id attribute(found);
  const Id type(H5Aget_type(attribute));
  if (H5Tis_variable_str(type) > 0 &&
      H5Sget_simple_extent_npoints(Id(H5Aget_space(attribute))) == 1) {
    char* text = nullptr;
    checked(H5Aread(attribute, type, static_cast<void*>(&text)));
    const std::unique_ptr<char, decltype(&H5free_memory)> owner(text, H5free_memory);
    return text != nullptr ? text : "";
  }
  std::array<char, 256> text{};
  if (H5Tget_class(type) != H5T_STRING || H5Aget_storage_size(attribute) >= text.size()) {
    fail<DataError>("the {} of '{}' is not a short text", name, printable(node));
  }
  checked(H5Aread(attribute, type, text.data()));
  return std::string(trim(text.data()));
}

class Hdf5Reader {
 public:
  explicit Hdf5Reader(const BufferPtr& contents) : contents_(contents) {}

  FileNode root() {
    const hdf5::Lock lock;
    const Id file = hdf5::open_file("", std::string_view(*contents_));
    const Id group(H5Gopen2(file, "/", H5P_DEFAULT));
    const std::vector<std::string> members = members_of(group);
    reversed_ = std::ranges::count(members, " version") == 0;
    FileNode node;
    read_children(group, members, node, 0);
    return node;
  }

 private:
  LazyValue read_value(hid_t group, const char* member, std::string_view type) const {
    const auto dataset =
        std::make_shared<const hdf5::Dataset>(Id(H5Dopen2(group, member, H5P_DEFAULT)), contents_);
    Dtype dtype = dataset->dtype;
    Shape shape = dataset->shape;
    if (reversed_) std::ranges::reverse(shape);
    if (type == "C1" && (dtype.bytes == 1 || dtype.kind == 'S')) {
      if (dtype.bytes > 1) shape.insert(shape.begin(), dtype.bytes);
      dtype = {'S', 1};
    }
    if (type == "B1" && dtype.bytes == 1) dtype = {'u', 1};
    const bool swaps = dtype.kind != 'U' && std::exchange(dtype.big_endian, false);
    return {dtype.text(), std::move(shape), [dataset, swaps, text = dtype.text()] {
              const BufferPtr bytes = dataset->read_all();
              return swaps ? swap_bytes(*bytes, text) : bytes;
            }};
  }

  void read_children(hid_t group, const std::vector<std::string>& members, FileNode& node,
                     int depth) {
    if (depth > kDeepestNode) fail<DataError>("it is more than {} nodes deep", kDeepestNode);
    for (const std::string& name : members) {
      if (!name.starts_with(' ')) node.children.push_back(read_node(group, name, depth + 1));
    }
  }

  FileNode read_node(hid_t parent, const std::string& name, int depth) {
    if (++nodes_ > kMostNodes) fail<DataError>("it has more than {} nodes", kMostNodes);
    const Id group(H5Oopen(parent, name.c_str(), H5P_DEFAULT));
    if (H5Iget_type(group) != H5I_GROUP) {
      fail<DataError>("it is HDF5, but not CGNS: '{}' is not a group", printable(name));
    }
    FileNode node{name, text_attribute(group, "label", name)};
    const std::string type = text_attribute(group, "type", name);
    const std::vector<std::string> members = members_of(group);
    const auto has = [&](const char* member) { return std::ranges::count(members, member) > 0; };
    if (type == "LK") {
      const auto text = [&](const char* member) {
        const auto names =
            has(member) ? names_of(read_value(group, member, "C1")) : std::vector<std::string>();
        return names.empty() ? "" : names[0];
      };
      node.link = {text(" file"), text(" path")};
      return node;
    }
    if (has(" data")) node.value = read_value(group, " data", type);
    read_children(group, members, node, depth);
    return node;
  }

  const BufferPtr& contents_;
  bool reversed_ = true;
  size_t nodes_ = 0;
};

}  // namespace

FileNode read_hdf5(const BufferPtr& contents) { return Hdf5Reader(contents).root(); }

}  // namespace shardsmith::cgns
