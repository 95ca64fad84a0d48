#include "formats/hdf5/other_files.h"

#include <cstdlib>
#include <ranges>
#include <utility>

#include "io/folder.h"

namespace shardsmith::hdf5 {

std::vector<std::string> files_named(std::string name, const std::string& holder,
                                     const char* variable) {
  std::vector<std::string> places;
  if (name.starts_with('/')) places.push_back(std::exchange(name, io::name_of(name)));
  const char* const listed = std::getenv(variable);
  for (const auto folder :
       std::views::split(std::string_view(listed != nullptr ? listed : ""), ':')) {
    constexpr std::string_view kOrigin = "${ORIGIN}";
    std::string prefix(folder.begin(), folder.end());
    if (prefix.starts_with(kOrigin))
      prefix.replace(0, kOrigin.size(), io::parent_of(io::canonical(holder)));
    if (!prefix.empty()) places.push_back(io::join(prefix, name));
  }
  places.insert(places.end(), {io::join(io::parent_of(holder), name), name,
                               io::join(io::parent_of(io::canonical(holder)), name)});
  // A name that reads as a URL must not make a request.
  std::erase_if(places, [](const std::string& place) {
    return io::capabilities(place).is_remote ||
           io::local_storage().status(place).kind != io::Kind::kFile;
  });
  return places;
}

}  // namespace shardsmith::hdf5
