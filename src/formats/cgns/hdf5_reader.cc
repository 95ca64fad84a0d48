// A node is a group with the attributes `label` and `type`. Members whose names start with a space
// are not children: ` data` is the value, with its axes reversed, and ` file` and ` path` are a
// link.

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "formats/cgns/containers.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/metadata/attributes.h"
#include "formats/hdf5/metadata/group.h"

namespace shardsmith::cgns {
namespace {

using Members = std::vector<hdf5::Link>;

// In order of creation, if the file keeps that.
Members members_of(const hdf5::Object& group) {
  Members members = hdf5::links_of(group);
  // The library's own external link stands beside ` file` and ` path`, which we follow instead.
  std::erase_if(members, [](const hdf5::Link& link) {
    if (link.kind != hdf5::Link::kHard && !link.name.starts_with(' '))
      throw DataError("it has an HDF5 link that is not a CGNS link");
    if (link.kind != hdf5::Link::kHard && link.name == " data")
      throw DataError("a node's value is an HDF5 link");
    return link.kind != hdf5::Link::kHard;
  });
  std::ranges::sort(members, {}, [](const auto& link) { return std::tie(link.order, link.name); });
  return members;
}

const hdf5::Link* find_member(const Members& members, std::string_view name) {
  const auto found = std::ranges::find(members, name, &hdf5::Link::name);
  return found == members.end() ? nullptr : &*found;
}

std::string text_attribute(const hdf5::Object& group, const char* name, const std::string& node) {
  const std::optional<hdf5::Attribute> found = hdf5::find_attribute(group, name);
  if (!found) {
    fail<DataError>("it is HDF5, but not CGNS: '{}' has no attribute '{}'", printable(node), name);
  }
  if (found->type.type_class == hdf5::Datatype::kString && found->values.size() < 256) {
    const std::string_view text = found->values.rest();
    return std::string(trim(text.substr(0, text.find('\0'))));
  }
  const std::optional<Texts> texts = found->texts();
  if (!texts || texts->texts.size() != 1 || texts->texts[0].size() >= 256)
    fail<DataError>("the {} of '{}' is not a short text", name, printable(node));
  return texts->texts[0];
}

class Hdf5Reader {
 public:
  explicit Hdf5Reader(const BufferPtr& contents)
      : file_(hdf5::File::open("", io::FileBytes(contents))) {}

  FileNode root() {
    const Members members = members_of(hdf5::Object::root_of(file_));
    reversed_ = find_member(members, " version") == nullptr;
    FileNode node;
    read_children(members, node, 0);
    return node;
  }

 private:
  LazyValue read_value(const hdf5::Link& member, std::string_view type) const {
    hdf5::Object object(file_, member.address);
    if (object.has(hdf5::Message::kExternalFiles))
      throw DataError("a node's value lies in a raw file, which CGNS does not allow");
    const auto dataset = std::make_shared<const hdf5::Dataset>(std::move(object));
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

  void read_children(const Members& members, FileNode& node, int depth) {
    if (depth > kDeepestNode) fail<DataError>("it is more than {} nodes deep", kDeepestNode);
    for (const hdf5::Link& member : members) {
      if (!member.name.starts_with(' ')) node.children.push_back(read_node(member, depth + 1));
    }
  }

  FileNode read_node(const hdf5::Link& link, int depth) {
    heartbeat();
    if (++nodes_ > kMostNodes) fail<DataError>("it has more than {} nodes", kMostNodes);
    const std::string& name = link.name;
    const hdf5::Object group(file_, link.address);
    if (!group.is_group()) {
      fail<DataError>("it is HDF5, but not CGNS: '{}' is not a group", printable(name));
    }
    FileNode node{name, text_attribute(group, "label", name)};
    const std::string type = text_attribute(group, "type", name);
    const Members members = members_of(group);
    if (type == "LK") {
      const auto text = [&](const char* member) {
        const hdf5::Link* const found = find_member(members, member);
        const auto names =
            found != nullptr ? names_of(read_value(*found, "C1")) : std::vector<std::string>();
        return names.empty() ? "" : names[0];
      };
      node.link = {text(" file"), text(" path")};
      return node;
    }
    if (const hdf5::Link* const data = find_member(members, " data"))
      node.value = read_value(*data, type);
    read_children(members, node, depth);
    return node;
  }

  hdf5::FilePtr file_;
  bool reversed_ = true;
  size_t nodes_ = 0;
};

}  // namespace

FileNode read_hdf5(const BufferPtr& contents) { return Hdf5Reader(contents).root(); }

}  // namespace shardsmith::cgns
