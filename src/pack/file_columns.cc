// The files of a chunk may not fit in memory, so they are read a step at a time, after the kind's
// own recipe. That sees a placeholder for each column of files, which holds the rows' positions in
// the chunk, and which it keeps or renames like any other column.

#include "pack/file_columns.h"

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/file_column.h"
#include "pack/asked_columns.h"
#include "pack/file_cells.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

/// In a placeholder's metadata. Its value is a key of ChunkFiles.
constexpr const char* kPlaceholderKey = "shardsmith.placeholder";
using ChunkFiles = std::map<std::string, FileCells>;

DataPtr positions_up_to(int64_t count) {
  ValueColumn<int64_t> positions;
  for (int64_t row = 0; row < count; ++row) positions.append(row);
  return positions.finish(arrow::int64());
}

DataPtr read_cells(const FileCells& cells, const arrow::ArrayData& placeholder) {
  std::vector<int64_t> rows(placeholder.length);
  int64_t total = 0;
  for (int64_t i = 0; i < placeholder.length; ++i) {
    rows[i] = integer_at(placeholder, i);
    total += cells.bytes_of(rows[i]);
  }
  const BufferPtr buffer = allocate<char>(total + 1);
  char* next = buffer->mutable_data_as<char>();
  ListColumn lengths;
  BytesColumn paths;
  for (const int64_t row : rows) {
    for (const FileRef& file : cells.of(row)) {
      heartbeat();
      if (file.is_found()) file.read_into(std::exchange(next, next + file.size));
      file.is_found() ? lengths.append(file.size) : lengths.append_null();
      file.written.empty() ? paths.append_null() : paths.append(file.written);
    }
  }
  const DataPtr bytes = lengths.finish(arrow::binary(), arrow::SliceBuffer(buffer, 0, total));
  const bool is_struct = cells.element_type().id() == arrow::Type::STRUCT;
  return cells.by_row(rows, is_struct ? bytes_with_paths(bytes, paths.finish()) : bytes);
}

Rows with_files_read(Rows rows, const std::shared_ptr<const ChunkFiles>& files) {
  if (rows.in_order) {
    rows.in_order = [rest = std::move(rows.in_order), files] {
      return with_files_read(rest(), files);
    };
  }
  if (!rows.batch) return rows;
  Columns columns{rows.batch->schema()->fields(), rows.batch->column_data()};
  for (size_t i = 0; i < columns.fields.size(); ++i) {
    const auto metadata = columns.fields[i]->metadata();
    const auto cells = files->find(metadata ? metadata->Get(kPlaceholderKey).ValueOr("") : "");
    if (cells == files->end()) continue;
    columns.data[i] = read_cells(cells->second, *columns.data[i]);
    columns.fields[i] = arrow::field(columns.fields[i]->name(), columns.data[i]->type);
  }
  rows.batch = columns.finish(rows.batch->num_rows(), rows.batch->schema()->metadata());
  return rows;
}

// Rejects the rows with a bad file, and returns the bytes of each of the others.
std::vector<int64_t> reject_bad_files(Rows& rows, const ChunkFiles& files) {
  std::vector<int64_t> sizes;
  std::vector<std::pair<int64_t, Reject>> bad_rows;
  for (int64_t row = 0; row < std::ssize(rows.lines); ++row) {
    int64_t bytes = 0;
    const FileRef* bad = nullptr;
    for (const auto& [name, cells] : files) {
      bytes += cells.bytes_of(row);
      for (const FileRef& file : cells.of(row)) {
        if (bad == nullptr && file.is_bad()) bad = &file;
      }
    }
    if (bad != nullptr) {
      bad_rows.emplace_back(row, bad->reject());
    } else {
      sizes.push_back(bytes);
    }
  }
  rows.reject(std::move(bad_rows));
  return sizes;
}

class FileColumnsRecipe : public Recipe {
 public:
  FileColumnsRecipe(std::unique_ptr<Recipe> inner, const RecipeContext& context)
      : Recipe(context), inner_(std::move(inner)) {}

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override {
    const auto files = std::make_shared<ChunkFiles>();
    if (!rows.lines.empty()) add_placeholders(rows, input, starts_input, *files);
    const std::vector<int64_t> sizes = reject_bad_files(rows, *files);
    if (files->empty() || sizes.empty()) return inner_->prepare(rows, input, starts_input);

    std::vector<Step> steps;
    for (int64_t begin = 0, end = 0; begin < std::ssize(sizes); begin = end) {
      int64_t bytes = 0;
      while (end < std::ssize(sizes) && (end == begin || bytes + sizes[end] < kBatchBytes)) {
        bytes += sizes[end++];
      }
      Rows part{.batch = rows.batch->Slice(begin, end - begin),
                .lines = {rows.lines.begin() + begin, rows.lines.begin() + end},
                .split = rows.split,
                .names_own_files = rows.names_own_files,
                .parts = rows.parts};
      std::vector<Step> own = inner_->prepare(part, input, starts_input);
      rows.rejects.insert(rows.rejects.end(), part.rejects.begin(), part.rejects.end());
      for (Step& step : own) {
        steps.push_back(
            {step.bytes + (bytes / std::ssize(own)), step.last_line,
             [run = std::move(step.run), files] { return with_files_read(run(), files); }});
      }
    }
    return steps;
  }

  std::string id_column(const std::string& named) const override {
    return inner_->id_column(named);
  }
  bool takes_empty_ids() const override { return inner_->takes_empty_ids(); }
  BatchPtr finish(BatchPtr rows, const std::string& split) const override {
    return inner_->finish(std::move(rows), split);
  }
  bool makes_whole_batches() const override { return inner_->makes_whole_batches(); }
  TaskFiles end_task() const override { return inner_->end_task(); }

 private:
  void add_placeholders(Rows& rows, const InputFile& input, bool starts_input,
                        ChunkFiles& files) const {
    const SchemaPtr schema = rows.batch->schema();
    std::map<int, std::string> asked_at;
    std::set<std::string, std::less<>> added;
    for (const std::string& asked : settings_.options.file_column) {
      const std::optional<int> position =
          expect_asked_column(*schema, asked, "--file-column", input.name, starts_input);
      if (position) check_file_type(*schema->field(*position), input.name);
      if (position) asked_at[*position] = asked;
      // Files that a column holds already stay where they are.
      const TypePtr type = position ? schema->field(*position)->type() : arrow::null();
      if (!holds_bytes(is_list(*type) ? *type->field(0)->type() : *type)) {
        added.insert({stored_name(asked), path_column_name(asked)});
      }
    }

    const std::vector<std::string> names = schema->field_names();
    const auto is_added = [&](std::string_view name) { return added.contains(name); };
    Columns columns;
    for (int i = 0; i < schema->num_fields(); ++i) {
      const DataPtr column = rows.batch->column_data()[i];
      if (!asked_at.contains(i)) {
        columns.add(schema->field(i)->WithName(kept_name(names[i], names, is_added)), column);
        continue;
      }
      // Nulls do not show whether other rows have lists, and those give the columns their types.
      if (column->type->id() == arrow::Type::NA) continue;
      const std::string& asked = asked_at[i];
      const FileCells& cells = files.try_emplace(asked, column, input, settings_).first->second;
      const bool has_paths = holds_paths(cells.element_type());
      if (has_paths) columns.add(schema->field(i)->WithName(path_column_name(asked)), column);
      columns.add(arrow::field(has_paths ? stored_name(asked) : names[i], arrow::int64(),
                               arrow::key_value_metadata({kPlaceholderKey}, {asked})),
                  positions_up_to(column->length));
    }
    rows.batch = columns.finish(rows.batch->num_rows(), schema->metadata());
  }

  std::unique_ptr<Recipe> inner_;
};

}  // namespace

void check_file_columns(const Settings& settings) {
  std::set<std::string> seen;
  for (const std::string& asked : settings.options.file_column) {
    if (settings.kind->use_of(without_mark(asked), settings) != Kind::Use::kOther) {
      fail<UsageError>("--file-column: `pack {}` reads the column '{}' itself",
                       settings.kind->summary.name, printable(asked));
    }
    if (asked.empty() || !seen.insert(name_key(stored_name(asked))).second) {
      fail<UsageError>("--file-column: '{}' is empty, or would be stored under another's name",
                       printable(asked));
    }
  }
}

std::unique_ptr<Recipe> with_file_columns(std::unique_ptr<Recipe> inner,
                                          const RecipeContext& context) {
  if (context.settings.options.file_column.empty()) return inner;
  return std::make_unique<FileColumnsRecipe>(std::move(inner), context);
}

}  // namespace shardsmith
