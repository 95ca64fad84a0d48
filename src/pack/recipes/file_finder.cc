#include "pack/recipes/file_finder.h"

#include <arrow/type_traits.h>

#include <algorithm>

#include "base/text.h"
#include "columns/cells.h"

namespace shardsmith {
namespace {

int field_index(const arrow::DataType& type, const std::string& name) {
  return static_cast<const arrow::StructType&>(type).GetFieldIndex(name);
}

}  // namespace

bool holds_bytes(const arrow::DataType& type) {
  return arrow::is_binary(type.id()) ||
         (type.id() == arrow::Type::STRUCT && field_index(type, "bytes") >= 0);
}

bool holds_paths(const arrow::DataType& type) {
  return arrow::is_string(type.id()) || type.id() == arrow::Type::NA;
}

std::optional<std::string_view> part_at(const arrow::ArrayData& column, int64_t row,
                                        const std::string& part) {
  if (!is_valid(column, row)) return std::nullopt;
  if (column.type->id() != arrow::Type::STRUCT) {
    const bool wanted = part == "path" ? holds_paths(*column.type) : holds_bytes(*column.type);
    return wanted ? std::optional(bytes_at(column, row)) : std::nullopt;
  }
  const int index = field_index(*column.type, part);
  return index < 0 ? std::nullopt : part_at(*column.child_data[index], column.offset + row, part);
}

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

}  // namespace shardsmith
