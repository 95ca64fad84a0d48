// Each array is written again as a .b2nd blob in the work folder, and its row gets the blob's path.

#include <arrow/table.h>

#include <algorithm>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "array/scaling.h"
#include "array/store.h"
#include "base/shape.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/file_column.h"
#include "formats/nifti/header.h"
#include "io/folder.h"
#include "pack/column_names.h"
#include "pack/kinds/arrays/arrays.h"
#include "pack/kinds/arrays/as_packed.h"
#include "pack/work_folder.h"
#include "shardsmith/dataset.h"

namespace shardsmith {
namespace {

// A column that names or holds arrays, and what its results are called.
struct ArrayColumn {
  DataPtr places;
  /// Of the input's column, or -1 if these rows lack it.
  int position;
  std::string name;

  std::string result(const char* part) const { return name == "array" ? part : name + "_" + part; }
};

// The rows that one call of prepare() was given, shared by its steps.
struct Work {
  const InputFile* input;
  BatchPtr batch;
  std::vector<int64_t> lines;
  std::vector<ArrayColumn> columns;
};

struct Stored {
  std::string blob;
  Shape shape;
  std::string dtype;
  std::optional<nifti::Placement> placement;
};

struct ChosenArray {
  Array array;
  /// The name of its HDF5 dataset without the groups, if the row chose among several.
  std::string variable;
};

// Notices an HDF5 file whose arrays are packed both from it and through links. Thread-safe.
class LinkedFiles {
 public:
  bool is_reached_both_ways(const ArrayStore& array) {
    if (array.holder.empty()) return false;
    const size_t file = std::hash<std::string>()(io::canonical(array.holder));
    const std::scoped_lock lock(mutex_);
    (array.is_linked ? linked_ : direct_).insert(file);
    return linked_.contains(file) && direct_.contains(file);
  }

 private:
  std::mutex mutex_;
  std::unordered_set<size_t> linked_;
  std::unordered_set<size_t> direct_;
};

std::vector<std::string> usual_columns(const arrow::Schema& schema) {
  if (auto packed = best_columns(schema, {holds_arrays}); !packed.empty()) return packed;
  const auto names = best_columns(
      schema, {[](const arrow::Field& field) { return is_array_name(field.name()); },
               [](const arrow::Field& field) { return is_plain_path_name(field.name()); }});
  return names.size() == 1 ? names : std::vector<std::string>();
}

DataPtr list_of_reals(const std::vector<double>& values, int64_t each) {
  ValueColumn<double> reals;
  for (const double value : values) reals.append(value);
  ListColumn lists;
  for (int64_t at = 0; at < std::ssize(values); at += each) lists.append(each);
  return lists.finish(arrow::list(arrow::float64()), reals.finish(arrow::float64()));
}

DataPtr one_matrix(const std::vector<double>& values, int64_t columns) {
  const DataPtr rows = list_of_reals(values, columns);
  ListColumn matrix;
  matrix.append(rows->length);
  return matrix.finish(arrow::list(rows->type), rows);
}

class ArraysRecipe : public Recipe {
 public:
  explicit ArraysRecipe(const RecipeContext& context)
      : Recipe(context), threads_(context.threads) {}

  // New arrays are compared with the first of each column that is already there.
  void compare_with(const Dataset& kept) {
    const BatchPtr first =
        unwrap(kept.slice(0, std::min<int64_t>(kept.size(), 1))->CombineChunksToBatch());
    for (int i = 0; i < first->num_columns() && first->num_rows() > 0; ++i) {
      const DataPtr paths = first->column_data(i);
      if (holds_arrays(*first->schema()->field(i)) && is_valid(*paths, 0))
        scaling_.add(first->column_name(i), open_array(std::string(bytes_at(*paths, 0))));
    }
  }

  std::vector<Step> prepare(Rows& rows, const InputFile& input, bool starts_input) const override {
    if (rows.lines.empty()) return {};
    const auto work = std::make_shared<Work>(
        Work{&input, rows.batch, rows.lines, find_columns(*rows.batch, input, starts_input)});
    std::vector<Step> steps;
    steps.reserve(rows.lines.size());
    for (int64_t row = 0; row < std::ssize(rows.lines); ++row) {
      steps.push_back(
          {kBatchBytes / 4, rows.lines[row], [this, work, row] { return run(*work, row); }});
    }
    return steps;
  }

 private:
  std::vector<ArrayColumn> find_columns(const arrow::RecordBatch& batch, const InputFile& input,
                                        bool starts) const {
    const std::vector<std::string> names = batch.schema()->field_names();
    const bool named = !settings_.options.array_column.empty();
    std::vector<std::string> wanted =
        named ? settings_.options.array_column : usual_columns(*batch.schema());
    if (wanted.empty()) wanted = {"array"};
    std::vector<ArrayColumn> columns;
    for (const std::string& name : wanted) {
      const std::optional<size_t> found = find_name(names, name);
      const DataPtr places =
          found ? batch.column_data()[*found]
                : arrow::ArrayData::Make(arrow::null(), batch.num_rows(), {nullptr});
      if ((!found && starts) || (!holds_paths(*places->type) && !holds_bytes(*places->type))) {
        fail<DataError>(
            "{} has no column '{}' of paths or files' bytes.{} Its columns are {}. Name each that "
            "has arrays with --array-column.",
            input.name, printable(name), did_you_mean(name, names), quoted_list(names));
      }
      const bool own_name = wanted.size() > 1 ||
                            (found && holds_arrays(*batch.schema()->fields()[*found])) ||
                            (named && !is_usual_path_name(name));
      columns.push_back({places, found ? static_cast<int>(*found) : -1, own_name ? name : "array"});
    }
    return columns;
  }

  ChosenArray open(const Work& work, const ArrayColumn& column, int64_t row) const {
    if (const auto bytes = part_at(*column.places, row, "bytes")) {
      return {open_array(std::make_shared<arrow::Buffer>(*bytes), settings_.options.name)};
    }
    const std::string written(part_at(*column.places, row, "path").value_or(""));
    if (trim(written).empty())
      fail<MissingFile>("the row names no array for '{}'", printable(column.name));
    const auto found = find_array(written, *work.input, settings_);
    if (!found) throw MissingFile("the file does not exist");
    return {open_array(found->path, found->name),
            found->name && !settings_.options.name ? io::name_of(*found->name) : ""};
  }

  void compare(const ArrayColumn& column, const ChosenArray& opened) const {
    if (auto warning = scaling_.add(column.name, opened.array, opened.variable))
      warnings_.add(std::move(*warning));
    if (links_.is_reached_both_ways(opened.array.store())) {
      warnings_.add(fmt::format(
          "{} is packed both itself and through another file's links, so an array may be in two "
          "rows. Pack only one of the two files.",
          printable(opened.array.store().holder, 1000)));
    }
  }

  Stored store(const Array& array) const {
    const std::string scratch = work_.scratch_file();
    // Small arrays keep the cores busy by their number.
    const bool large = volume(array.shape(), array.item_bytes()) > 2 * kBatchBytes;
    write_array(
        scratch, array,
        {.layout = settings_.options.layout, .threads = large ? threads_ : 1, .no_sync = true});
    const std::string blob = blob_path(io::checksum_file(scratch));
    io::sync_path(scratch, work_.sync());
    io::rename(scratch, work_.file(staged_blob_name(blob)));
    return {blob, array.shape(), array.dtype(), nifti::placement_of(array.attributes())};
  }

  Rows run(const Work& work, int64_t row) const {
    const int64_t line = work.lines[row];
    std::vector<Stored> stored;
    for (const ArrayColumn& column : work.columns) {
      const auto rejected = [&](std::string_view kind, const Error& error) {
        const bool is_struct = column.places->type->id() == arrow::Type::STRUCT;
        const std::string path(part_at(*column.places, row, "path").value_or(""));
        // A file's own path would tell where the pack ran.
        std::string reason = error.what();
        if (const size_t end = reason.find(": ");
            reason.starts_with('/') && end != std::string::npos)
          reason.erase(0, end + 2);
        return Rows{.rejects = {{line, kind, reason, is_struct ? id_of(work, row) : path}}};
      };
      try {
        ChosenArray opened = open(work, column, row);
        opened.array = as_packed(opened.array, settings_.options);
        stored.push_back(store(opened.array));
        compare(column, opened);
      } catch (const MissingFile& error) {
        return rejected("missing", error);
      } catch (const DataError& error) {
        return rejected("unreadable", error);
      } catch (const UsageError& error) {
        return rejected("unfit", error);
      }
    }
    return {make_row(work, row, stored), {line}};
  }

  // The row's own id or key, else the path that it gives, else its position.
  static std::string id_of(const Work& work, int64_t row) {
    if (std::optional<std::string> id = own_id(*work.batch, row)) return std::move(*id);
    const auto path = part_at(*work.columns[0].places, row, "path");
    if (!path) return std::to_string(work.lines[row] - 1);
    return holds_paths(*work.columns[0].places->type) ? std::string(*path) : io::name_of(*path);
  }

  static BatchPtr make_row(const Work& work, int64_t row, const std::vector<Stored>& stored) {
    Columns added;
    for (size_t i = 0; i < stored.size(); ++i) {
      ValueColumn<int64_t> extents;
      for (const int64_t extent : stored[i].shape) extents.append(extent);
      ListColumn shape;
      shape.append(std::ssize(stored[i].shape));
      const ArrayColumn& column = work.columns[i];
      added.add(column.result("shape"),
                shape.finish(arrow::list(arrow::int64()), extents.finish(arrow::int64())));
      added.add(column.result("dtype"), one_text(stored[i].dtype));
      if (const auto& placement = stored[i].placement) {
        added.add(column.result("affine"), one_matrix(placement->affine, 4));
        added.add(column.result("spacing"),
                  list_of_reals(placement->spacing, std::ssize(placement->spacing)));
      }
      added.add(array_field(column.name), one_text(stored[i].blob));
    }
    const auto is_added = [&](std::string_view name) {
      return std::ranges::count(added.fields, name, &arrow::Field::name) > 0;
    };
    const std::vector<std::string> names = work.batch->schema()->field_names();
    const auto rename = [&](int i, std::string name) -> std::optional<std::string> {
      if (is_replaced(work, *work.batch->schema()->field(i), is_added(name))) return {};
      const auto source = std::ranges::find(work.columns, i, &ArrayColumn::position);
      if (source != work.columns.end() && name_key(source->name) == name_key(name)) {
        name = source->name + "_path";
        while (std::ranges::count(names, name) > 0) name.insert(0, "input_");
      }
      return kept_name(name, names, is_added);
    };
    Columns columns = columns_with_id(*work.batch, row, id_of(work, row), rename);
    for (size_t i = 0; i < added.data.size(); ++i) columns.add(added.fields[i], added.data[i]);
    return columns.finish(1);
  }

  // Whether the column is a file's bytes, or what an earlier pack added for an array.
  static bool is_replaced(const Work& work, const arrow::Field& field, bool is_added) {
    return std::ranges::any_of(work.columns, [&](const ArrayColumn& column) {
      const arrow::Field& source = *work.batch->schema()->field(column.position);
      if (&source == &field) return holds_arrays(source) || holds_bytes(*source.type());
      return holds_arrays(source) && is_added &&
             is_one_of(field.name(), {column.result("shape"), column.result("dtype"),
                                      column.result("affine"), column.result("spacing")});
    });
  }

  int threads_;
  mutable ScalingCheck scaling_;
  mutable LinkedFiles links_;
};

}  // namespace

std::unique_ptr<Recipe> arrays_recipe(const RecipeContext& context) {
  auto recipe = std::make_unique<ArraysRecipe>(context);
  const KeptVersion* const kept = context.kept;
  if (kept == nullptr || kept->manifest.shards.empty()) return recipe;
  try {
    recipe->compare_with(open(kept->folder.file(""), {.split = kept->manifest.shards[0].split}));
  } catch (const Error& error) {
    context.warnings.add(fmt::format(
        "the new arrays' scale is not compared with the earlier ones': {}", error.what()));
  }
  return recipe;
}

}  // namespace shardsmith
