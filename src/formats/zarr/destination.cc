#include "formats/zarr/destination.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/thread_pool.h"
#include "io/exchange.h"

namespace shardsmith::zarr {
namespace {

constexpr const char* kWritingMarker = ".shardsmith-writing";
constexpr const char* kConsolidatingMarker = ".shardsmith-consolidating";
constexpr const char* kCopies = "consolidated_metadata";

bool is_default_key(std::string_view name) { return name == "c" || name.starts_with("c."); }
bool is_plain_key(std::string_view name) {
  return name.find_first_not_of("0123456789.") == std::string_view::npos;
}

Document empty_group() {
  return {{"zarr_format", 3}, {"node_type", "group"}, {"attributes", Document::object()}};
}

Document with_copies(Document group, Document copies) {
  group[kCopies] = {
      {"kind", "inline"}, {"must_understand", false}, {"metadata", std::move(copies)}};
  return group;
}

// The documents of all that lies below a group, as it is now.
Document copies_below(const Node& group) {
  Document copies = Document::object();
  for (auto& [name, node] : walk(group)) {
    if (node.version != 3 || node.document.is_null()) continue;
    copies[name] = node.is_array ? node.document : with_copies(node.document, Document::object());
  }
  return copies;
}

}  // namespace

Destination::Destination(const std::string& path, std::string name, io::Sync sync)
    : root_(io::canonical(path)), name_(std::move(name)), sync_(sync), way_{""} {
  for (const auto range : std::views::split(name_, '/')) {
    const std::string_view part(range.begin(), range.end());
    if (part == kDocumentName || part.starts_with("__") || part.starts_with('.'))
      fail<UsageError>("'{}' cannot be a name in a Zarr group", printable(name_));
    way_.push_back(io::join(way_.back(), part));
  }
  if (io::capabilities(root_).renames) staging_.emplace(path, sync, io::Kind::kFolder);
  try {
    survey();
  } catch (const DataError& error) {
    fail<ConflictError>("{} is left alone, since {}", printable(root_, 1000), error.what());
  }
}

void Destination::survey() {
  for (const std::string& name : way_) {
    const std::string folder = io::join(root_, name);
    const std::string shown = printable(folder, 1000);
    if (io::status(folder).kind == io::Kind::kFile)
      fail<ConflictError>("{} is in the way, and is not a folder", shown);
    std::optional<Node> node = find_node(folder);
    const bool is_last = name == name_;
    if (node && node->is_array != is_last) {
      throw ConflictError(shown + (is_last ? " is a Zarr group, whose arrays would be lost. Give "
                                             "the array a name in it, or remove it."
                                           : " is a Zarr array, which cannot hold another. Write "
                                             "to a new store, or remove it."));
    }
    if (!node || is_last) {
      old_ = std::move(node);
      break;
    }
    if (node->version != 3)
      fail<ConflictError>("{} is a group of Zarr 2, and shardsmith writes Zarr 3", shown);
    groups_.push_back(std::move(*node));
  }
  check_replaceable(io::join(root_, way_[groups_.size()]));
  has_default_keys_ = staging_ || !old_ || old_->version == 2 ||
                      member(old_->document, "chunk_key_encoding") == "v2" ||
                      member(member(old_->document, "chunk_key_encoding"), "name") == "v2";
}

void Destination::check_replaceable(const std::string& folder) const {
  const std::vector<io::Entry> entries = io::list(folder);
  const bool is_array = old_ || std::ranges::count(entries, kWritingMarker, &io::Entry::name) > 0;
  for (const auto& [name, kind] : entries) {
    const bool is_own = is_default_key(name) || is_plain_key(name) ||
                        is_one_of(name, {kDocumentName, kWritingMarker, ".zarray", ".zattrs",
                                         ".zmetadata", ".DS_Store"});
    if (is_array && is_own) continue;
    fail<ConflictError>("{} is left alone: it holds '{}', {}", printable(folder, 1000),
                        printable(name),
                        is_array ? "which is no part of its array" : "and is not a Zarr store");
  }
}

// Where a folder of the way that is new, or the array's, is written.
std::string Destination::folder_of(size_t depth) const {
  if (!staging_) return io::join(root_, way_[depth]);
  const std::string_view below = std::string_view(way_[depth]).substr(way_[groups_.size()].size());
  return io::join(io::join(staging_->staged(), "new"),
                  below.substr(below.starts_with('/') ? 1 : 0));
}

void Destination::write_file(const std::string& path, std::string_view bytes) {
  if (staging_ && !made_folders_.contains(io::parent_of(path))) {
    io::make_folders(io::parent_of(path));
    for (std::string at = io::parent_of(path); at != staging_->staged(); at = io::parent_of(at))
      made_folders_.insert(at);
  }
  if (!staging_) return io::replace_file(path, bytes, "", sync_);
  io::write_file(path, bytes, sync_);
}

void Destination::begin() {
  if (std::exchange(has_begun_, true) || staging_) return;
  for (size_t depth = groups_.size(); depth + 1 < way_.size(); ++depth) {
    const Document group =
        depth == 0 ? with_copies(empty_group(), Document::object()) : empty_group();
    replace_document(folder_of(depth), group);
  }
  if (!old_) write_file(io::join(io::join(root_, name_), kWritingMarker), "");
  // What an earlier try left would stand in for shards that are all fill.
  remove_objects(true);
}

void Destination::write_shard(const Shape& position, std::string_view bytes) {
  begin();
  const std::string key = has_default_keys_
                              ? io::join("c", fmt::to_string(fmt::join(position, "/")))
                          : position.empty() ? "0"
                                             : fmt::to_string(fmt::join(position, "."));
  write_file(io::join(folder_of(way_.size() - 1), key), bytes);
}

void Destination::replace_document(const std::string& folder, const Document& document) const {
  io::replace_file(io::join(folder, kDocumentName), document_text(document),
                   staging_ ? io::join(staging_->staged(), kDocumentName) : "", sync_);
}

void Destination::commit(Document document) {
  begin();
  if (!has_default_keys_)
    document["chunk_key_encoding"] = {{"name", "v2"}, {"configuration", {{"separator", "."}}}};
  // What each group has below it, once the array is there.
  const auto copies_for = [&](size_t depth, Document copies) {
    const size_t skipped = depth == 0 ? 0 : way_[depth].size() + 1;
    for (size_t i = std::max(depth + 1, groups_.size()); i + 1 < way_.size(); ++i)
      copies[way_[i].substr(skipped)] = with_copies(empty_group(), Document::object());
    copies[name_.substr(skipped)] = document;
    return copies;
  };
  std::map<std::string, Document> consolidated;
  for (size_t depth = 0; depth < groups_.size(); ++depth) {
    const Node& group = groups_[depth];
    const std::string marker = io::join(group.folder, kConsolidatingMarker);
    if (member(group.document, kCopies).is_null() && !io::exists(marker)) continue;
    consolidated[group.folder] =
        with_copies(group.document, copies_for(depth, copies_below(group)));
  }
  if (groups_.empty() && !name_.empty()) {
    const Document root = with_copies(empty_group(), copies_for(0, Document::object()));
    if (staging_) write_file(io::join(folder_of(0), kDocumentName), document_text(root));
    if (!staging_) consolidated[root_] = root;
  }
  if (staging_) {
    for (size_t depth = std::max<size_t>(groups_.size(), 1); depth + 1 < way_.size(); ++depth)
      write_file(io::join(folder_of(depth), kDocumentName), document_text(empty_group()));
    write_file(io::join(folder_of(way_.size() - 1), kDocumentName), document_text(document));
  }

  for (Node& group : groups_) {
    if (!old_ || member(group.document, kCopies).is_null()) continue;
    io::OutputFile(io::join(group.folder, kConsolidatingMarker), io::Sync::kNo).close();
    io::sync_path(group.folder, sync_);
    group.document.erase(kCopies);
    replace_document(group.folder, group.document);
  }
  staging_ ? publish_folder() : publish_objects(document);
  for (const auto& [folder, group] : consolidated) {
    replace_document(folder, group);
    io::remove_file(io::join(folder, kConsolidatingMarker));
  }
}

void Destination::publish_folder() {
  for (const std::string& folder : made_folders_) io::sync_path(folder, sync_);
  const std::string place = io::join(root_, way_[groups_.size()]);
  (old_ ? io::exchange_folder : io::rename)(folder_of(groups_.size()), place);
  // The groups on the way may come from a write whose own sync failed.
  for (size_t depth = 0; depth <= groups_.size(); ++depth)
    io::sync_path(io::parent_of(io::join(root_, way_[depth])), sync_);
}

void Destination::publish_objects(const Document& document) const {
  const std::string folder = io::join(root_, name_);
  replace_document(folder, document);
  remove_objects(false);
}

void Destination::remove_objects(bool of_new_encoding) const {
  const std::string folder = io::join(root_, name_);
  std::vector<io::Entry> entries = io::list(folder);
  std::erase_if(entries, [&](const io::Entry& entry) {
    const bool is_new = (has_default_keys_ ? is_default_key : is_plain_key)(entry.name);
    return entry.name == kDocumentName || is_new != of_new_encoding;
  });
  parallel_for(entries.size(), {16, Threads::kBlockingIo}, [&](size_t i) {
    const std::string path = io::join(folder, entries[i].name);
    entries[i].kind == io::Kind::kFolder ? io::remove_tree(path) : io::remove_file(path);
  });
}

}  // namespace shardsmith::zarr
