#include "formats/zarr/hierarchy.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "base/thread_pool.h"
#include "io/folder.h"

namespace shardsmith::zarr {
namespace {

constexpr const char* kConsolidatedName = ".zmetadata";
constexpr int kDeepestGroups = 64;

struct FoundDocument {
  std::string path;
  io::FileVersion version;
};

// Who may not list a bucket is denied what is not there. So a failure counts only if no other
// document is found.
std::optional<FoundDocument> find_document(const std::string& folder) {
  std::exception_ptr failure;
  for (const char* name : {"zarr.json", ".zarray", ".zgroup", ".zmetadata"}) {
    const std::string path = io::join(folder, name);
    try {
      if (auto version = io::look_for_file(path)) return FoundDocument{path, std::move(*version)};
    } catch (const io::Denied&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
  return std::nullopt;
}

Document read_document(const std::string& path, const io::FileVersion& version) {
  if (version.size > kLargestDocument) throw DataError("its metadata passes the limit of 64 MiB");
  const io::FileBytes file = io::open_found_file(path, version);
  return parse_document(std::string_view(*file.read(0, file.size())));
}

// Null if there is no such file.
Document read_if_present(const std::string& path) {
  const auto version = io::look_for_file(path);
  return version ? read_document(path, *version) : Document();
}

// From each clean name to its document, or in Zarr 2 from each document's path.
Document consolidated(const Node& group) {
  return group.version == 3
             ? member(member(group.document, "consolidated_metadata"), "metadata")
             : member(read_if_present(io::join(group.folder, kConsolidatedName)), "metadata");
}

// `copies` gives the consolidated documents of Zarr 2, which say whether a denied file exists.
Document read_attributes(const std::string& folder, const std::string& name,
                         const std::function<Document()>& copies) {
  try {
    return read_if_present(io::join(folder, ".zattrs"));
  } catch (const io::Denied&) {
    const Document known = copies();
    if (known.empty() || known.contains(io::join(name, ".zattrs"))) throw;
    return {};
  }
}

void read_node_type(Node& node) {
  const Document& type = member(node.document, "node_type");
  if (type != "array" && type != "group")
    fail<DataError>("its node_type {} is neither array nor group", shown(type));
  node.is_array = type == "array";
  node.attributes = member(node.document, "attributes");
}

// `above` is the group that `name` starts from, or null if the node is opened by its path.
std::optional<Node> read_node(const std::string& folder, const Node* above,
                              const std::string& name) {
  const std::optional<FoundDocument> found = find_document(folder);
  if (!found) return std::nullopt;
  const std::string file = io::name_of(found->path);
  Node node{folder,
            file == kDocumentName ? 3 : 2,
            file == ".zarray",
            read_document(found->path, found->version),
            {},
            found->path,
            found->version};
  if (file == kConsolidatedName) {
    node.attributes = member(member(node.document, "metadata"), ".zattrs");
    return node;
  }
  if (const Document& format = member(node.document, "zarr_format"); format != node.version)
    fail<DataError>("its {} has the zarr_format {}, not {}", file, shown(format), node.version);
  if (node.version == 3) {
    read_node_type(node);
  } else {
    node.attributes = read_attributes(
        folder, name, [&] { return consolidated(above != nullptr ? *above : node); });
  }
  return node;
}

std::optional<Node> consolidated_array(const Node& group, const std::string& name) {
  const Document copies = consolidated(group);
  Node node{io::join(group.folder, name), group.version, true, {}, {}, group.source,
            group.source_version};
  node.document = member(copies, group.version == 3 ? name : name + "/.zarray");
  if (node.document.is_null()) return std::nullopt;
  // Every chunk of an array that was removed would read as the fill value.
  if (io::status(node.folder).kind != io::Kind::kFolder)
    throw DataError("the consolidated metadata lists it, but it is gone. Consolidate it again.");
  if (group.version == 3) {
    read_node_type(node);
  } else {
    node.attributes = member(copies, name + "/.zattrs");
  }
  return node;
}

// Returns whether the listing was empty, which that of a group cannot truly be.
bool add_members(const Node& root, const std::string& name, int depth,
                 std::set<std::string>& visited, std::map<std::string, Node>& nodes) {
  if (depth > kDeepestGroups) fail<DataError>("its groups nest more than {} deep", kDeepestGroups);
  const std::string folder = io::join(root.folder, name);
  if (!visited.insert(io::canonical(folder)).second) return false;
  const std::vector<io::Entry> entries = io::list(folder);
  std::vector<std::optional<Node>> members(entries.size());
  const Threads threads{io::capabilities(folder).requests_in_flight, Threads::kBlockingIo};
  parallel_for(entries.size(), threads, [&](size_t i) {
    if (entries[i].kind != io::Kind::kFolder || entries[i].name.starts_with(".shardsmith-")) return;
    const std::string own = io::join(folder, entries[i].name);
    try {
      members[i] = read_node(own, &root, io::join(name, entries[i].name));
    } catch (const DataError&) {
      members[i] = Node{own, root.version, true};
    }
  });
  for (size_t i = 0; i < entries.size(); ++i) {
    std::optional<Node>& node = members[i];
    if (!node) continue;
    const std::string own = io::join(name, entries[i].name);
    if (!node->is_array) add_members(root, own, depth + 1, visited, nodes);
    nodes[own] = std::move(*node);
  }
  return entries.empty();
}

std::vector<std::string> consolidated_arrays(const Node& group) {
  constexpr std::string_view kSuffix = "/.zarray";
  std::vector<std::string> names;
  const Document copies = consolidated(group);
  for (const auto& [key, document] : copies.items()) {
    if (member(document, "node_type") == "array") names.push_back("/" + key);
    if (key.ends_with(kSuffix)) names.push_back("/" + key.substr(0, key.size() - kSuffix.size()));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace

bool is_node(const std::string& folder) { return find_document(folder).has_value(); }

std::optional<Node> find_node(const std::string& folder) { return read_node(folder, nullptr, ""); }

std::string clean_name(std::string_view name) {
  std::string clean;
  for (const auto range : std::views::split(name, '/')) {
    const std::string_view part(range.begin(), range.end());
    if (part == "." || part == ".." || part.find('\0') != std::string_view::npos)
      fail<UsageError>("'{}' is not a name in a Zarr group", printable(name));
    clean = io::join(clean, part);
  }
  return clean;
}

std::optional<Node> find_below(const Node& group, const std::string& name) {
  if (name.empty()) return group;
  const std::string folder = io::join(group.folder, name);
  if (!io::capabilities(folder).is_remote && io::status(folder).kind == io::Kind::kFile)
    return std::nullopt;
  std::optional<Node> own = read_node(folder, &group, name);
  return own ? own : consolidated_array(group, name);
}

std::map<std::string, Node> walk(const Node& group) {
  std::map<std::string, Node> nodes;
  std::set<std::string> visited;
  if (add_members(group, "", 0, visited, nodes))
    fail<StorageError>("cannot list {}", printable(group.folder, 1000));
  return nodes;
}

std::vector<std::string> list_arrays(const Node& group) {
  std::vector<std::string> names;
  try {
    for (const auto& [name, node] : walk(group)) {
      if (node.is_array) names.push_back("/" + name);
    }
  } catch (const StorageError&) {
    if (!io::capabilities(group.folder).is_remote || consolidated(group).empty()) throw;
  }
  return names.empty() ? consolidated_arrays(group) : names;
}

}  // namespace shardsmith::zarr
