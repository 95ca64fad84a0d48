#include "io/hub/location.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/text.h"
#include "io/folder.h"
#include "io/web/url.h"

namespace shardsmith::io::hub {
namespace {

constexpr std::string_view kDatasets = "hf://datasets/";

size_t end_of_part(std::string_view url, size_t start) {
  return std::min(url.find('/', start), url.size());
}

}  // namespace

bool is_commit(std::string_view revision) {
  return revision.size() == 40 &&
         revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_safe_path(std::string_view path) {
  return !path.empty() && path.find('\0') == std::string_view::npos &&
         std::ranges::none_of(std::views::split(path, '/'), [](auto part) {
           return is_one_of({part.begin(), part.end()}, {"", ".", ".."});
         });
}

size_t Location::root_bytes(std::string_view url) {
  const size_t name = end_of_part(url, kDatasets.size()) + 1;
  const size_t end = end_of_part(url, name);
  // These two kinds of revision have slashes that need no encoding.
  for (const std::string_view kind : {"/convert/", "/pr/"}) {
    if (url.substr(0, end).ends_with("@refs") && url.substr(end).starts_with(kind))
      return end_of_part(url, end + kind.size());
  }
  return end;
}

Location Location::parse(std::string_view url) {
  const std::string_view root = url.substr(0, root_bytes(url));
  const size_t at = std::min(root.find('@'), root.size());
  Location place{.revision = at < root.size() ? web::unescaped(root.substr(at + 1)) : "main"};
  if (root.starts_with(kDatasets)) place.repository = root.substr(0, at).substr(kDatasets.size());
  if (std::ranges::count(place.repository, '/') != 1 || !is_safe_path(place.repository) ||
      web::escaped(place.repository, "/") != place.repository || !is_safe_path(place.revision)) {
    // It is not shown, since a token may have been put into it.
    throw UsageError(
        "a dataset on the Hub is hf://datasets/OWNER/NAME, then any @REVISION and /PATH. A token "
        "goes in the environment, as HF_TOKEN.");
  }
  for (const auto range : std::views::split(url.substr(root.size()), '/')) {
    const std::string_view part(range.begin(), range.end());
    if (part == "..") {
      place.path.resize(place.path.find('/') == std::string::npos ? 0 : place.path.rfind('/'));
    } else if (!part.empty() && part != ".") {
      place.path = join(place.path, part);
    }
  }
  return place;
}

}  // namespace shardsmith::io::hub
