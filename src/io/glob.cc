#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "io/folder.h"

namespace shardsmith::io {
namespace {

void match(const std::string& base, std::string_view pattern, std::vector<std::string>& found) {
  if (pattern.empty()) {
    if (exists(base)) found.push_back(base);
    return;
  }
  const size_t slash = std::min(pattern.find('/'), pattern.size());
  const std::string part(pattern.substr(0, slash));
  const std::string_view rest = pattern.substr(std::min(slash + 1, pattern.size()));
  // A folder that is really called "run[1]" is not a pattern.
  if (part.find_first_of("*?[") == std::string::npos || exists(join(base, part))) {
    match(join(base, part), rest, found);
    return;
  }
  const bool any_depth = part == "**";
  if (any_depth && !rest.empty()) match(base, rest, found);
  for (const Entry& entry : list(base.empty() ? "." : base)) {
    if (fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) != 0) continue;
    const std::string path = join(base, entry.name);
    if (any_depth && entry.kind == Kind::kFolder) {
      if (!std::filesystem::is_symlink(path)) match(path, pattern, found);
    } else if (!any_depth || rest.empty()) {
      match(path, rest, found);
    }
  }
}

}  // namespace

std::vector<std::string> glob(const std::string& pattern) {
  std::vector<std::string> found;
  const std::string root(root_of(pattern));
  match(root, std::string_view(pattern).substr(root.size()), found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace shardsmith::io
