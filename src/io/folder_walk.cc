#include "io/folder_walk.h"

#include <algorithm>
#include <utility>

namespace shardsmith::io {

FolderWalk::FolderWalk(std::string root, const std::string& left_out, Filter enters)
    : root_(std::move(root)), enters_(std::move(enters)), visited_{left_out} {
  enter("");
}

void FolderWalk::enter(const std::string& folder) {
  const std::string path = join(root_, folder);
  if (!visited_.insert(canonical(path)).second) return;
  std::vector<Entry> entries = list(path);
  if (enters_(folder, entries)) levels_.push_back({folder, std::move(entries)});
}

std::optional<Entry> FolderWalk::next() {
  while (!levels_.empty()) {
    Level& level = levels_.back();
    if (level.next == level.entries.size()) {
      levels_.pop_back();
      continue;
    }
    const Entry& entry = level.entries[level.next++];
    if (is_litter(entry.name)) continue;
    std::string relative = join(level.folder, entry.name);
    if (entry.kind != Kind::kFolder) return Entry{std::move(relative), entry.kind};
    enter(relative);
  }
  return std::nullopt;
}

bool FolderWalk::has_neighbour(const std::string& name) const {
  return std::ranges::binary_search(levels_.back().entries, name, {}, &Entry::name);
}

double FolderWalk::fraction() const {
  double done = 1;
  for (auto level = levels_.rbegin(); level != levels_.rend(); ++level) {
    done = (static_cast<double>(level->next) - 1 + done) /
           std::max(1.0, static_cast<double>(level->entries.size()));
  }
  return done;
}

}  // namespace shardsmith::io
