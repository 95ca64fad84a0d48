#include "pack/folder_choice.h"

#include <algorithm>

#include "base/text.h"
#include "formats/image/image.h"
#include "simulation/plaid/layout.h"

namespace shardsmith {
namespace {

using ExtensionTest = bool (*)(std::string_view);
using Choice = std::optional<FolderChoice>;

bool is_tar_extension(std::string_view extension) { return is_one_of(extension, {"tar", "tgz"}); }
bool is_json_extension(std::string_view extension) { return extension == "json"; }

FileTest named_with(ExtensionTest test) {
  return [test](std::string_view file) { return test(format_extension(file)); };
}

// The files of the first kind that the folder has.
Choice first_of(const DataFolder& folder, std::initializer_list<ExtensionTest> kinds) {
  const auto* const kind = std::ranges::find_if(kinds, [&](auto test) { return folder.has(test); });
  if (kind == kinds.end()) return {};
  return FolderChoice{[is_of_kind = named_with(*kind)](std::string_view file) {
    return is_shard_extension(extension_of(file)) ? is_of_kind(file) && is_shard_path(file)
                                                  : is_of_kind(file) && !is_description(file);
  }};
}

// A file of each row, which tables called metadata may list with their other columns.
FolderChoice row_files(const DataFolder& folder, ExtensionTest kind, const FileTest& is_list) {
  // metadata.csv beside metadata.jsonl may list other rows, or be the same list saved again.
  std::map<std::string, std::string> lists;
  for (const std::string& list : folder.file_lists()) {
    if (!is_list(list)) continue;
    const auto [first, is_first] = lists.emplace(io::parent_of(list), list);
    if (is_first) continue;
    fail<DataError>("both {} and {} list their folder's files. Name those to be read as inputs.",
                    printable(io::join(folder.path(), first->second), 1000),
                    printable(io::join(folder.path(), list), 1000));
  }
  return {lists.empty() ? nullptr : is_list, named_with(kind)};
}

// Deeper down, a table of that name is a solver's own.
bool is_sample_list(std::string_view file) {
  const size_t slash = file.rfind('/');
  return is_file_list(file) &&
         (slash == std::string_view::npos || !split_of_keyword(file.substr(0, slash)).empty());
}

Choice choose_files(const DataFolder& folder, RecipeKind recipe, bool lines) {
  const bool may_be_datasets = !folder.datasets().empty() || !folder.saved_datasets().empty();
  if (is_of_images(recipe)) {
    if (folder.has(is_image_extension) || !folder.file_lists().empty()) {
      return row_files(folder, is_image_extension, is_file_list);
    }
    if (Choice others = first_of(folder, {is_tar_extension, is_table_extension})) return others;
    // Images are also known by their content.
    return may_be_datasets ? Choice()
                           : FolderChoice{nullptr, [](std::string_view) { return true; }};
  }
  if (recipe == RecipeKind::kCgns) {
    const bool has_none = !folder.has(is_sample_extension) &&
                          std::ranges::none_of(folder.file_lists(), is_sample_list);
    return has_none ? Choice() : row_files(folder, is_sample_extension, is_sample_list);
  }
  if (recipe == RecipeKind::kArrays && folder.has(is_array_extension)) {
    return row_files(folder, is_array_extension, is_file_list);
  }
  if (recipe == RecipeKind::kText && folder.has(is_text_extension)) {
    if (lines) return first_of(folder, {is_text_extension});
    return first_of(folder, {is_table_extension, is_tar_extension})
        .value_or(FolderChoice{nullptr, named_with(is_text_extension)});
  }
  return first_of(folder, {is_table_extension, is_tar_extension, is_json_extension});
}

}  // namespace

DiscoveryOptions discovery_for(RecipeKind recipe, const PackOptions& options) {
  DiscoveryOptions result{
      .choose = [recipe, lines = options.lines](
                    const DataFolder& folder) { return choose_files(folder, recipe, lines); },
      .wanted = fmt::format("{}CSV, JSON Lines, Parquet, Arrow or tar file",
                            recipe == RecipeKind::kText     ? "plain text, "
                            : recipe == RecipeKind::kArrays ? "array, "
                                                            : ""),
      .config = options.config,
      .reports_unread = true};
  if (recipe == RecipeKind::kCgns) {
    result.wanted = "CGNS file";
    result.has_own_layout = [](std::string_view folder) {
      const std::string path(folder);
      return plaid::find_layout(path).kind != plaid::Layout::Kind::kNone ||
             !exported_tables(path).empty();
    };
  }
  return result;
}

InputFile::Kind folder_kind(RecipeKind recipe) {
  if (is_of_images(recipe)) return InputFile::Kind::kImageFolder;
  if (recipe == RecipeKind::kCgns) return InputFile::Kind::kSampleFolder;
  return recipe == RecipeKind::kText ? InputFile::Kind::kTextFolder : InputFile::Kind::kArrayFolder;
}

std::map<std::string, std::string> exported_tables(const std::string& folder) {
  std::map<std::string, std::string> tables;
  for (const io::Entry& entry : io::list(folder)) {
    if (io::is_litter(entry.name)) continue;
    std::string table = io::join(folder, entry.name + "/metadata.arrow");
    if (entry.kind != io::Kind::kFolder || !io::exists(table)) return {};
    tables[entry.name] = std::move(table);
  }
  return tables;
}

}  // namespace shardsmith
