#include "pack/file_finder.h"

#include <algorithm>

#include "base/text.h"

namespace shardsmith {
namespace {

std::vector<std::string> starting_folders(const InputFile& input, const Settings& settings) {
  if (input.form == InputFile::Form::kFolder) return {input.location};
  if (settings.options.root) return {*settings.options.root};
  if (input.location.empty()) return {input.working_folder};
  return {io::parent_of(input.location), input.working_folder};
}

}  // namespace

std::optional<NamedFile> find_file(const std::string& written, const InputFile& input,
                                   const Settings& settings) {
  std::vector<std::string> spellings = {written};
  std::string tidy(trim(written));
  std::ranges::replace(tidy, '\\', '/');
  if (tidy != written) spellings.push_back(tidy);
  for (const std::string& folder : starting_folders(input, settings)) {
    for (const std::string& spelling : spellings) {
      const std::string path = io::is_absolute(spelling) ? spelling : io::join(folder, spelling);
      if (const io::Status status = io::status(path); status.kind != io::Kind::kMissing)
        return NamedFile{path, status};
    }
  }
  return std::nullopt;
}

}  // namespace shardsmith
