#include "pack/unpacked_files.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <unordered_set>

#include "columns/blobs.h"
#include "columns/cells.h"
#include "columns/file_column.h"
#include "pack/asked_columns.h"
#include "pack/column_names.h"
#include "pack/kind.h"
#include "pack/placed_rows.h"

namespace shardsmith {
namespace {

// A lookup may be a request to a store, so a column gets few, spread over several chunks.
constexpr int kMostLookups = 64;
constexpr int kLookupsPerChunk = 8;
constexpr int64_t kRowsLookedAt = 1024;

bool looks_like_a_file(std::string_view text) {
  constexpr size_t kLongestPath = 1024;
  if (text.size() > kLongestPath || text.find('\n') != std::string_view::npos) return false;
  const std::string extension = extension_of(text);
  return !extension.empty() && extension.size() <= 12 && !is_digits(extension) &&
         std::ranges::all_of(extension, [](unsigned char c) { return std::isalnum(c) != 0; });
}

// The text in a row, or in the first element of its list, that may be a path.
std::optional<std::string_view> path_in(const arrow::ArrayData& column, int64_t row) {
  if (is_list(*column.type)) {
    if (!is_valid(column, row)) return {};
    const Run elements = elements_at(column, row);
    return elements.length > 0 ? path_in(*elements.array, elements.start) : std::nullopt;
  }
  if (!holds_paths(*column.type) && !holds_bytes(*column.type)) return {};
  return part_at(column, row, "bytes") ? std::nullopt : part_at(column, row, "path");
}

// Rows that hold a file often say where it came from.
bool tells_of_held_file(const arrow::Schema& schema, const std::string& column) {
  const bool holds_files = std::ranges::any_of(schema.fields(), [](const FieldPtr& field) {
    return refers_to_blobs(*field) || holds_bytes(*field->type());
  });
  const bool has_tokens = schema.GetFieldIndex("token_count") >= 0;
  return (has_tokens && column == "file_name") ||
         (holds_files && (is_usual_path_name(column) || is_other_path_name(column) ||
                          (column.ends_with("_path") &&
                           schema.GetFieldIndex(column.substr(0, column.size() - 5)) >= 0)));
}

std::unordered_set<uint64_t> listed_paths(std::span<const InputFile> lists,
                                          const SourceContext& context) {
  std::unordered_set<uint64_t> listed;
  for (const InputFile& list : lists) listed.insert(hash64(list.relative));
  bool has_others = !lists[0].folder->stores().empty();
  lists[0].folder->for_each([&](std::string_view file) {
    has_others = has_others || (!is_description(file) && !listed.contains(hash64(file)));
  });
  for (const InputFile& list : lists.first(has_others ? lists.size() : 0)) {
    scan_input(list, context, [&](const Rows& rows) {
      visit_stored_paths(*rows.batch, list, context.settings,
                         [&](const std::string& path) { listed.insert(hash64(path)); });
    });
  }
  return listed;
}

std::string split_of_plain_folder(std::string_view path) {
  for (size_t slash = 0; (slash = path.find('/')) != std::string_view::npos;
       path.remove_prefix(slash + 1)) {
    if (std::string split = split_of_keyword(path.substr(0, slash)); !split.empty()) return split;
  }
  return "";
}

}  // namespace

bool NamedFiles::may_look(const std::string& column) {
  const std::scoped_lock lock(mutex_);
  return ++lookups_[column] <= kMostLookups;
}

// Notices folders such as train/ and test/ in paths that only rows give, as in a tar or a list,
// when those rows all go to one split.
void NamedFiles::check_splits(const Rows& rows, const InputFile& input) {
  if (!input.split.empty() || !input.shown_split.empty() || input.has_row_splits ||
      !rows.split.empty()) {
    return;
  }
  if (const std::scoped_lock lock(mutex_); splits_[&input].size() > 1) return;
  const Kind& kind = *context_.settings.kind;
  std::set<std::string> splits;
  for (const std::string& column : rows.batch->schema()->field_names()) {
    const bool is_own = rows.names_own_files && (column == "key" || column == kind.name_column());
    if (!is_own && !kind.stores_files_of(column, context_.settings)) continue;
    for (int64_t row = 0; row < std::ssize(rows.lines); ++row) {
      splits.insert(split_of_plain_folder(text_in(*rows.batch, column, row)));
    }
  }
  splits.erase("");
  if (splits.empty()) return;
  const std::scoped_lock lock(mutex_);
  splits_[&input].merge(splits);
  if (splits_[&input].size() < 2) return;
  context_.warnings->add(fmt::format(
      "the paths in {} show several splits, but all its rows are packed as train. Pack each split "
      "from an input of its own, or pass --split train to merge them.",
      input.name));
}

void NamedFiles::check(const Rows& rows, const InputFile& input) {
  if (rows.lines.empty()) return;
  check_splits(rows, input);
  if (rows.names_own_files) return;
  const arrow::Schema& schema = *rows.batch->schema();
  for (int i = 0; i < schema.num_fields(); ++i) {
    const std::string& name = schema.field(i)->name();
    const arrow::ArrayData& column = *rows.batch->column_data()[i];
    int lookups = 0;
    for (int64_t row = 0; row < std::min(column.length, kRowsLookedAt); ++row) {
      const std::optional<std::string_view> path = path_in(column, row);
      const std::string_view file = path ? path->substr(0, path->find(":/")) : "";
      if (!looks_like_a_file(file)) continue;
      ++lookups;
      if (is_one_of(name, {"id", "key"}) || refers_to_blobs(*schema.field(i)) ||
          context_.settings.kind->stores_files_of(name, context_.settings) ||
          is_asked_for(name, context_.settings.options.file_column) ||
          tells_of_held_file(schema, name) || lookups > kLookupsPerChunk || !may_look(name)) {
        break;
      }
      try {
        const auto found = find_file(std::string(file), input, context_.settings);
        if (!found || found->status.kind != io::Kind::kFile) continue;
      } catch (const StorageError&) {
        continue;
      }
      context_.warnings->add(fmt::format(
          "the column '{}' names .{} files, which are not packed: only their paths are. Keep those "
          "files, or store them with --file-column {}",
          printable(name), format_extension(file), shell_quoted(name)));
      break;
    }
  }
}

void report_unlisted_files(std::span<const InputFile> inputs, const SourceContext& context) {
  for (size_t first = 0, end = 0; first < inputs.size(); first = end) {
    const InputFile& input = inputs[first];
    for (end = first + 1; end < inputs.size() && inputs[end].folder == input.folder;) ++end;
    const bool names_files = input.is_row || !context.settings.options.file_column.empty();
    if (!input.folder || !names_files || input.form != InputFile::Form::kFile) continue;
    const auto listed = listed_paths(inputs.subspan(first, end - first), context);
    // A row may name a folder, whose files may lie a level further down.
    const auto is_used = [&](std::string_view file) {
      const std::string folder = io::parent_of(file);
      return listed.contains(hash64(file)) || listed.contains(hash64(folder + "/.")) ||
             listed.contains(hash64(io::parent_of(folder) + "/."));
    };
    UnreadFiles unread;
    input.folder->for_each([&](std::string_view file) {
      if (!is_used(file)) unread.add(file);
    });
    for (const auto& [store, format] : input.folder->stores()) {
      if (input.is_row && input.is_row(store) && !is_used(store)) unread.add(store);
    }
    unread.report(input.folder->path(), *context.warnings);
  }
}

}  // namespace shardsmith
