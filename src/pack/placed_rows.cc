#include "pack/placed_rows.h"

#include <arrow/array/util.h>

#include <algorithm>
#include <filesystem>

#include "columns/features.h"
#include "pack/asked_columns.h"
#include "pack/column_names.h"
#include "pack/file_cells.h"
#include "pack/input_splits.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

// A list's path, as seen from the folder that the list was found in.
std::string within_folder(std::string_view written, const InputFile& list,
                          const std::string& root) {
  std::string path(trim(written));
  std::ranges::replace(path, '\\', '/');
  if (io::is_absolute(path)) return path.starts_with(root) ? path.substr(root.size()) : "";
  path.insert(0, list.relative, 0, list.relative.rfind('/') + 1);
  return std::filesystem::path(path).lexically_normal().string();
}

void add_partition_columns(Rows& rows, const InputFile& input, std::span<const Partition> own,
                           const Settings& settings) {
  for (FieldPtr field : input.partition_fields) {
    if (!rows.batch->schema()->GetAllFieldIndices(field->name()).empty()) continue;
    const auto has_it = [&](const Partition& values) {
      return find_value(values, field->name()) != nullptr;
    };
    const bool is_shared = has_it(input.partition);
    if (!is_shared && std::ranges::none_of(own, has_it)) continue;
    std::vector<const Partition*> partitions(rows.lines.size(), &input.partition);
    for (size_t row = 0; !is_shared && row < own.size(); ++row) partitions[row] = &own[row];
    // A declared type is parsed from the text, so 007 can stay as it is.
    if (settings.declared_type(field->name())) field = field->WithType(arrow::utf8());
    rows.batch = unwrap(rows.batch->AddColumn(
        rows.batch->num_columns(), field, arrow::MakeArray(partition_column(*field, partitions))));
  }
}

}  // namespace

std::vector<std::vector<std::string>> paths_of_rows(const arrow::RecordBatch& batch,
                                                    const InputFile& input,
                                                    const Settings& settings) {
  const Kind& kind = *settings.kind;
  const bool is_list = input.form == InputFile::Form::kFile;
  const std::string root = is_list ? io::canonical(input.folder->path()) + "/" : "";
  std::vector<std::vector<std::string>> columns;
  for (int i = 0; i < batch.num_columns(); ++i) {
    const std::string& name = batch.column_name(i);
    if (is_list ? !kind.stores_files_of(name, settings) : name != kind.name_column()) continue;
    const bool is_best = settings.image_column.empty()
                             ? is_usual_path_name(name)
                             : name_key(name) == name_key(settings.image_column);
    auto& paths = *columns.emplace(is_best ? columns.begin() : columns.end());
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      const std::vector<std::string_view> named = paths_in(*batch.column_data()[i], row);
      const std::string path(named.empty() ? std::string_view() : named[0]);
      paths.push_back(
          path.empty() ? "" : kind.file_of(is_list ? within_folder(path, input, root) : path));
    }
  }
  if (columns.empty()) columns.emplace_back(batch.num_rows());
  return columns;
}

void visit_stored_paths(const arrow::RecordBatch& batch, const InputFile& list,
                        const Settings& settings,
                        const std::function<void(const std::string&)>& visit) {
  const std::string root = io::canonical(list.folder->path()) + "/";
  for (int i = 0; i < batch.num_columns(); ++i) {
    const bool is_own = settings.kind->stores_files_of(batch.column_name(i), settings);
    if (!is_own && !is_asked_for(batch.column_name(i), settings.options.file_column)) continue;
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      for (const std::string_view written : paths_in(*batch.column_data()[i], row)) {
        const std::string path = within_folder(written, list, root);
        visit(is_own ? settings.kind->file_of(path) : path);
      }
    }
  }
}

RowSplits place_rows(Rows& rows, const InputFile& input, const Settings& settings,
                     Warnings& warnings) {
  if (rows.lines.empty()) return {};
  RowSplits splits;
  std::vector<Partition> partitions;
  const bool by_path = input.has_row_splits && input.split.empty();
  if (input.is_row && (by_path || !input.partition_fields.empty())) {
    const std::vector<std::string> paths = paths_of_rows(*rows.batch, input, settings)[0];
    for (size_t row = 0; row < paths.size(); ++row) {
      Placement place = input.folder->place_of(paths[row]);
      partitions.push_back(std::move(place.partition));
      if (!by_path) continue;
      // A list in a split's folder speaks for files that lie elsewhere.
      if (Placement own = input.folder->place_of(input.relative);
          place.split.empty() && !own.split.empty()) {
        place = std::move(own);
      }
      splits[rows.lines[row]] =
          place.split.empty() && !rows.split.empty()
              ? rows.split
              : packed_split(place, io::join(input.folder->path(), paths[row]), warnings);
    }
  }
  add_partition_columns(rows, input, partitions, settings);
  if (input.folder) {
    const SchemaPtr schema = with_default_features(rows.batch->schema(), input.folder->features());
    rows.batch = rows.batch->ReplaceSchemaMetadata(schema->metadata());
  }
  return splits;
}

}  // namespace shardsmith
