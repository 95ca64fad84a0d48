#include "io/hub/tree.h"

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "io/hub/location.h"

namespace shardsmith::io::hub {
namespace {

template <typename Read>
void reading_listing(std::string_view json, const Read& read) {
  try {
    read(parse_json<SortedJson>(json));
  } catch (const SortedJson::exception& error) {
    fail<DataError>("its listing is damaged: {}", printable(error.what()));
  }
}

}  // namespace

void Tree::add(std::string path, int64_t size, std::string tag) {
  constexpr size_t kMostFiles = 4'000'000;
  if (!is_safe_path(path) || size < 0 || tag.empty() ||
      tag.find_first_not_of("0123456789abcdef*") != std::string::npos) {
    fail<DataError>("its listing is damaged at '{}'", printable(path));
  }
  if (files_.size() == kMostFiles) throw DataError("it passes the limit of 4 million files");
  files_[std::move(path)] = {Kind::kFile, size, 0, std::move(tag)};
}

void Tree::add_page(std::string_view json) {
  reading_listing(json, [this](const SortedJson& page) {
    for (const SortedJson& entry : page.get_ref<const SortedJson::array_t&>()) {
      if (entry.at("type") != "file") continue;
      // To one who has no access, a gated dataset gives stars for the hashes of large files.
      const SortedJson lfs = entry.value("lfs", SortedJson());
      const bool has_hash = lfs.is_object() && !lfs.value("oid", "*").starts_with('*');
      add(entry.at("path"), entry.at("size"), (has_hash ? lfs : entry).at("oid"));
    }
  });
}

void Tree::add_cached(std::string_view json) {
  reading_listing(json, [this](const SortedJson& cached) {
    if (cached.at("format_version") != 1) throw DataError("its listing is of a later version");
    for (const auto& [path, file] : cached.at("files").items())
      add(path, file.at("size"), file.at(file.contains("lfs_sha256") ? "lfs_sha256" : "blob_id"));
  });
}

Status Tree::status(const std::string& path) const {
  if (const auto file = files_.find(path); file != files_.end()) return file->second;
  const auto inner = files_.lower_bound(path + "/");
  const bool is_folder =
      path.empty() || (inner != files_.end() && inner->first.starts_with(path + "/"));
  return {is_folder ? Kind::kFolder : Kind::kMissing};
}

std::vector<Entry> Tree::list(const std::string& folder) const {
  const std::string prefix = folder.empty() ? "" : folder + "/";
  std::vector<Entry> entries;
  for (auto next = files_.lower_bound(prefix);
       next != files_.end() && next->first.starts_with(prefix);) {
    const std::string& path = next->first;
    const size_t slash = path.find('/', prefix.size());
    const bool is_file = slash == std::string::npos;
    entries.push_back(
        {path.substr(prefix.size(), slash - prefix.size()), is_file ? Kind::kFile : Kind::kFolder});
    // The character after the slash.
    next = is_file ? std::next(next) : files_.lower_bound(path.substr(0, slash) + "0");
  }
  return entries;
}

}  // namespace shardsmith::io::hub
