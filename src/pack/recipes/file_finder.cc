#include "pack/recipes/file_finder.h"

#include <algorithm>

#include "base/text.h"
#include "columns/blobs.h"

namespace shardsmith {

FileFinder::FileFinder(const std::optional<std::string>& root) {
  if (root) root_ = io::canonical(*root);
}

std::vector<std::string> FileFinder::folders_for(const InputFile& input) const {
  if (input.kind == InputFile::Kind::kImageFolder) return {input.location};
  if (root_) return {*root_};
  if (input.location.empty()) return {input.working_folder};
  return {io::parent_of(input.location), input.working_folder};
}

std::optional<FileFinder::Found> FileFinder::find(const std::string& written,
                                                  const InputFile& input) const {
  std::vector<std::string> spellings = {written};
  std::string tidy(trim(written));
  std::ranges::replace(tidy, '\\', '/');
  if (tidy != written) spellings.push_back(tidy);
  for (const std::string& folder : folders_for(input)) {
    for (const std::string& spelling : spellings) {
      const std::string path = io::is_absolute(spelling) ? spelling : io::join(folder, spelling);
      if (const io::Status status = io::status(path); status.kind != io::Kind::kMissing)
        return Found{path, status};
    }
  }
  return std::nullopt;
}

std::optional<FileFinder::FoundArray> FileFinder::find_array(const std::string& written,
                                                             const InputFile& input,
                                                             const std::string& name) const {
  std::optional<std::string> dataset;
  if (!name.empty()) dataset = name;
  auto found = find(written, input);
  if (!checksum_of_blob(written).empty() && !found) found = find("../" + written, input);
  for (size_t colon = written.find(":/"); !found && colon != std::string::npos;
       colon = written.find(":/", colon + 1)) {
    found = find(written.substr(0, colon), input);
    dataset = written.substr(colon + 1);
  }
  if (!found) return std::nullopt;
  return FoundArray{found->path, dataset};
}

}  // namespace shardsmith
