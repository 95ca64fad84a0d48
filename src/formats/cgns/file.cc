#include "formats/cgns/file.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "formats/cgns/containers.h"
#include "formats/hdf5/metadata/file.h"
#include "io/folder.h"
#include "io/reader.h"

namespace shardsmith::cgns {
namespace {

// As in the CGNS library.
constexpr int kLongestLinkChain = 100;

FileNode read_container(const BufferPtr& contents) {
  const std::string_view bytes(*contents);
  if (is_adf(bytes)) return read_adf(contents);
  if (hdf5::is_hdf5(bytes)) return read_hdf5(contents);
  if (bytes.starts_with("version https://git-lfs")) {
    throw DataError("it is a Git LFS pointer; run `git lfs pull`");
  }
  if (bytes.starts_with("\x1F\x8B") || bytes.starts_with("PK\x03\x04")) {
    throw DataError("it is compressed; unpack it");
  }
  throw DataError(bytes.empty() ? "it is empty" : "it is neither ADF nor HDF5, so it is not CGNS");
}

class LinkFollower {
 public:
  explicit LinkFollower(const std::string& encoding) : encoding_(encoding) {}

  File read(const std::string& path, const BufferPtr& contents) {
    const Opened& first = *files_.emplace(path, read_container(contents)).first;
    result_.tree = {usual_root()};
    if (count_nodes({&first, &first.second}, 0) > kMostNodes) {
      fail<DataError>("its tree has more than {} nodes", kMostNodes);
    }
    add_children({&first, &first.second}, "/");
    if (result_.tree.size() == 1) throw DataError("it has no CGNS node");
    check_paths(result_.tree);
    return std::move(result_);
  }

 private:
  using Opened = std::pair<const std::string, FileNode>;
  struct Place {
    const Opened* file;
    const FileNode* node;
  };

  std::string decoded(const std::string& text) const {
    return encoding_.empty() || is_utf8(text) ? text : io::transcoded(text, "a name", encoding_);
  }

  // A link often holds the path that its file had on another machine, so the last resort is a file
  // of that name beside the one that links.
  const Opened& open(const Opened& from, std::string name) {
    if (from.first.empty()) fail<DataError>("it is in memory, and links to {}", printable(name));
    std::ranges::replace(name, '\\', '/');
    const std::string folder = io::parent_of(from.first);
    std::string path = name.starts_with('/') ? name : io::join(folder, name);
    if (io::status(path).kind != io::Kind::kFile) path = io::join(folder, io::name_of(name));
    if (io::status(path).kind != io::Kind::kFile) {
      fail<DataError>("it links to the file {}, which does not exist", printable(name));
    }
    path = io::join(io::canonical(io::parent_of(path)), io::name_of(path));
    result_.linked.insert(io::canonical(path));
    if (const auto known = files_.find(path); known != files_.end()) return *known;
    try {
      return *files_.emplace(path, read_container(io::map_file(path))).first;
    } catch (const DataError& error) {
      fail<DataError>("it links to {}: {}", printable(name), error.what());
    }
  }

  Place follow(Place place, int& links) {
    if (!place.node->link) return place;
    const Link& link = *place.node->link;
    if (++links > kLongestLinkChain) {
      fail<DataError>("the links to '{}' form a loop", printable(link.path));
    }
    if (!link.file.empty()) place.file = &open(*place.file, link.file);
    place.node = &place.file->second;
    // Old versions of pyCGNS put colons between the names.
    const char separator = link.path.find('/') == std::string::npos ? ':' : '/';
    for (std::string_view rest = link.path; !rest.empty();) {
      const std::string_view name = rest.substr(0, rest.find(separator));
      const bool is_first = place.node == &place.file->second;
      rest.remove_prefix(std::min(rest.size(), name.size() + 1));
      const auto child = std::ranges::find(place.node->children, name, &FileNode::name);
      if (child != place.node->children.end()) {
        place = follow({place.file, &*child}, links);
      } else if (!name.empty() && !(is_first && name == "CGNSTree")) {
        fail<DataError>("it links to '{}'{}, which does not exist", printable(link.path),
                        link.file.empty() ? "" : " in " + printable(link.file));
      }
    }
    if (place.node == &place.file->second) throw DataError("a link names no node");
    return place;
  }

  // Links to links can make a small file's tree vast. It is measured before it is built.
  size_t count_nodes(Place place, int depth) {
    if (place.node->children.empty() || depth > kDeepestNode) return 1;
    // A node that lies within itself counts once here, and is refused for its depth later.
    const auto [count, is_new] = counts_.try_emplace(place.node, 1);
    size_t total = count->second;
    for (size_t i = 0; is_new && i < place.node->children.size(); ++i) {
      int links = 0;
      const Place child = follow({place.file, &place.node->children[i]}, links);
      total = std::min(total + count_nodes(child, depth + 1), kMostNodes + 1);
    }
    return count->second = total;
  }

  void add_children(Place parent, const std::string& path) {
    heartbeat();
    for (const FileNode& child : parent.node->children) {
      const std::string name = decoded(child.name);
      check_new_node(result_.tree, path, name);
      int links = 0;
      const Place target = follow({parent.file, &child}, links);
      const std::string own = child_path(path, name);
      result_.tree.push_back({own, decoded(target.node->label), target.node->value});
      add_children(target, own);
    }
  }

  const std::string& encoding_;
  std::map<std::string, FileNode> files_;
  std::map<const FileNode*, size_t> counts_;
  File result_;
};

}  // namespace

File read_file(const std::string& path, const std::string& encoding) {
  return LinkFollower(encoding).read(path, io::map_file(path));
}

File read_contents(const BufferPtr& contents, const std::string& encoding) {
  return LinkFollower(encoding).read("", contents);
}

}  // namespace shardsmith::cgns
