// The mapping of hdf5_reader.cc, with the attributes and root members that other readers ask for.

#include <algorithm>

#include "base/text.h"
#include "formats/cgns/file.h"
#include "formats/hdf5/types.h"

namespace shardsmith::cgns {
namespace {

using hdf5::checked;
using hdf5::Id;

constexpr size_t kNameBytes = 32;

Id ordered_group(hid_t kind) {
  Id properties = hdf5::timeless(kind);
  checked(H5Pset_link_creation_order(properties, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
  return properties;
}

void put_header(hid_t group, const std::string& name, const std::string& label,
                const std::string& type) {
  const auto put = [&](const char* key, std::string text, size_t bytes) {
    const Id string(H5Tcopy(H5T_C_S1));
    checked(H5Tset_size(string, bytes + 1));
    text.resize(bytes);
    hdf5::write_attribute(group, key, string, {}, text.c_str());
  };
  put("name", name, kNameBytes);
  put("label", label, kNameBytes);
  put("type", type, 2);
}

void put_data(hid_t group, const char* name, const std::string& dtype, Shape shape,
              const void* bytes) {
  std::ranges::reverse(shape);
  const Id type = hdf5::make_type(parse_dtype(dtype == "|S1" ? "|i1" : dtype));
  Id dataset(H5Dcreate2(group, name, type, hdf5::make_space(shape), H5P_DEFAULT,
                        hdf5::timeless(H5P_DATASET_CREATE), H5P_DEFAULT));
  if (volume(shape) > 0) checked(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes));
  // Small values are written only now.
  checked(H5Dclose(dataset.release()));
}

// Returns the node's CGNS type.
std::string check_fit(const Node& node, const std::string& path) {
  const auto refuse = [&](const std::string& why) {
    fail<DataError>("CGNS cannot hold '{}': {}", printable(path), why);
  };
  for (const std::string& text : {node.name, node.label}) {
    if (text.size() > kNameBytes) refuse(fmt::format("'{}' has over 32 bytes", printable(text)));
    if (text != trim(text) || text == "." || text.find('\0') != std::string::npos) {
      refuse(fmt::format("'{}' is not a name that it allows", printable(text)));
    }
  }
  if (!node.value) return "MT";
  std::string type = type_of_dtype(node.value->dtype);
  if (type.empty()) refuse(fmt::format("it has no type for {}", printable(node.value->dtype)));
  if (const size_t rank = node.value->shape.size(); rank == 0 || rank > 12) {
    refuse(fmt::format("it has {} dimensions, not 1 to 12", rank));
  }
  return type;
}

void put_children(hid_t parent, const Node& node, const std::string& parent_name) {
  for (const Node& child : node.children) {
    const std::string path = child_path(parent_name, child.name);
    const std::string type = check_fit(child, path);
    const Id group(H5Gcreate2(parent, child.name.c_str(), H5P_DEFAULT,
                              ordered_group(H5P_GROUP_CREATE), H5P_DEFAULT));
    put_header(group, child.name, child.label, type);
    const int32_t flags = 1;
    hdf5::write_attribute(group, "flags", H5T_NATIVE_INT32, {1}, &flags);
    if (const auto& value = child.value) {
      put_data(group, " data", value->dtype, value->shape, value->bytes->data());
    }
    put_children(group, child, path);
  }
}

}  // namespace

void write_file(const std::string& path, const Node& root) {
  if (root.value) throw DataError("CGNS cannot hold a value in the root of a tree");
  const hdf5::Lock lock;
  const Id access(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(access, false, true));
  checked(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  Id file(H5Fcreate(path.c_str(), H5F_ACC_EXCL, ordered_group(H5P_FILE_CREATE), access));
  {
    const Id group(H5Gopen2(file, "/", H5P_DEFAULT));
    put_header(group, "HDF5 MotherNode", "Root Node of HDF5 File", "MT");
    put_data(group, " format", "|S1", {15}, "IEEE_LITTLE_32");
    std::string version =
        fmt::format("HDF5 Version {}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
    version.resize(kNameBytes);
    put_data(group, " hdf5version", "|S1", {kNameBytes + 1}, version.c_str());
    put_children(group, root, "");
  }
  checked(H5Fflush(file, H5F_SCOPE_LOCAL));
  checked(H5Fclose(file.release()));
}

}  // namespace shardsmith::cgns
