#include "pack/placed_rows.h"

#include <arrow/array/util.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <filesystem>

#include "columns/features.h"
#include "columns/file_column.h"
#include "pack/column_names.h"
#include "pack/input_splits.h"

namespace shardsmith {
namespace {

std::optional<size_t> path_column(const arrow::Schema& schema, const InputFile& input,
                                  const Settings& settings) {
  const std::vector<std::string> names = schema.field_names();
  if (input.kind != InputFile::Kind::kFile) {
    return find_name(names, settings.arrays || settings.samples ? "id" : "file_name");
  }
  std::optional<size_t> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!holds_paths(*schema.fields()[i]->type()) || !is_packed_column(names[i], settings, true))
      continue;
    if (!found || (is_usual_path_name(names[i]) && !is_usual_path_name(names[*found]))) found = i;
  }
  return found;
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

std::string_view without_dataset_name(std::string_view path) {
  const size_t colon = path.find(":/", io::is_url(path) ? path.find("://") + 1 : 0);
  return path.substr(0, colon);
}

std::vector<std::string> paths_of_rows(const arrow::RecordBatch& batch, const InputFile& input,
                                       const Settings& settings) {
  std::vector<std::string> paths(batch.num_rows());
  const std::optional<size_t> column = path_column(*batch.schema(), input, settings);
  if (!column) return paths;
  const bool is_list = input.kind == InputFile::Kind::kFile;
  const std::string start = input.relative.substr(0, input.relative.rfind('/') + 1);
  const std::string root = is_list ? io::canonical(input.folder->path()) + "/" : "";
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    std::string& path = paths[row];
    path = part_at(*batch.column_data()[*column], row, "path").value_or("");
    if (settings.arrays) path.resize(without_dataset_name(path).size());
    if (!is_list || path.empty()) continue;
    path = std::string(trim(path));
    std::ranges::replace(path, '\\', '/');
    if (io::is_absolute(path)) {
      path = path.starts_with(root) ? path.substr(root.size()) : "";
    } else {
      path = std::filesystem::path(start + path).lexically_normal().string();
    }
  }
  return paths;
}

RowSplits place_rows(Rows& rows, const InputFile& input, const Settings& settings,
                     Warnings& warnings) {
  if (rows.lines.empty()) return {};
  RowSplits splits;
  std::vector<Partition> partitions;
  const bool by_path = input.has_row_splits && input.split.empty();
  if (input.is_row && (by_path || !input.partition_fields.empty())) {
    const std::vector<std::string> paths = paths_of_rows(*rows.batch, input, settings);
    for (size_t row = 0; row < paths.size(); ++row) {
      const bool is_folder = settings.samples && !is_sample_extension(extension_of(paths[row]));
      Placement place = input.folder->place_of(is_folder ? paths[row] + "/_" : paths[row]);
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
