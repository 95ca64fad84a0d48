#include <algorithm>
#include <unordered_map>

#include "base/shape.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/cells.h"
#include "columns/file_column.h"
#include "pack/kinds/arrays/arrays.h"
#include "pack/kinds/arrays/as_packed.h"
#include "pack/planner.h"

namespace shardsmith {
namespace {

// From the hash of a path, as a list gives it, to the shapes and dtypes that it was packed with.
// Lists in different folders may give the same path.
using PackedShapes = std::unordered_multimap<uint64_t, std::string>;

std::string describe_array(const Shape& shape, std::string_view dtype) {
  return fmt::format("{} of {}", shape_text(shape), dtype);
}

// The column in which a pack kept the paths of one column of arrays.
std::optional<std::string> paths_beside(const arrow::Schema& schema, const std::string& arrays,
                                        const Settings& settings) {
  if (schema.GetFieldIndex(arrays + "_path") >= 0) return arrays + "_path";
  for (const FieldPtr& field : schema.fields()) {
    if (holds_paths(*field->type()) && !holds_arrays(*field) &&
        settings.kind->stores_files_of(field->name(), settings)) {
      return field->name();
    }
  }
  return {};
}

PackedShapes packed_shapes(const KeptVersion& kept, const Settings& settings) {
  PackedShapes shapes;
  const arrow::Schema& schema = *kept.manifest.schema;
  for (const FieldPtr& field : schema.fields()) {
    const std::string& name = field->name();
    const auto paths = holds_arrays(*field) ? paths_beside(schema, name, settings) : std::nullopt;
    if (!paths) continue;
    const std::string prefix = name == "array" ? "" : name + "_";
    kept.scan({*paths, prefix + "shape", prefix + "dtype"}, [&](const arrow::RecordBatch& batch) {
      const std::vector<DataPtr>& columns = batch.column_data();
      for (int64_t row = 0; row < batch.num_rows(); ++row) {
        const auto path = part_at(*columns[0], row, "path");
        if (!path || !is_valid(*columns[1], row)) continue;
        const Run extents = elements_at(*columns[1], row);
        Shape shape(extents.length);
        for (int64_t i = 0; i < extents.length; ++i) {
          shape[i] = integer_at(*extents.array, extents.start + i);
        }
        shapes.emplace(hash64(*path), describe_array(shape, bytes_at(*columns[2], row)));
      }
    });
  }
  return shapes;
}

void check_array(const std::string& written, const PackedShapes& shapes, const InputFile& input,
                 const Settings& settings) {
  const auto [first, last] = shapes.equal_range(hash64(written));
  const auto found = first == last ? std::nullopt : find_array(written, input, settings);
  if (!found) return;
  std::string now;
  try {
    const Array array = as_packed(open_array(found->path, found->name), settings.options);
    now = describe_array(array.shape(), array.dtype());
  } catch (const DataError&) {
    now = "unreadable";
  }
  if (std::any_of(first, last, [&](const auto& packed) { return packed.second == now; })) return;
  throw InputChanged(fmt::format("{} has changed: it is {}, and was {} when it was packed",
                                 printable(written, 1000), now, first->second),
                     true);
}

void check_rows(const arrow::RecordBatch& rows, const PackedShapes& shapes, const InputFile& input,
                const Settings& settings) {
  for (int i = 0; i < rows.num_columns(); ++i) {
    const arrow::ArrayData& paths = *rows.column_data()[i];
    if (!holds_paths(*paths.type) || !settings.kind->stores_files_of(rows.column_name(i), settings))
      continue;
    parallel_for(paths.length, {0, Threads::kWhenSlow}, [&](size_t row) {
      const auto written = part_at(paths, static_cast<int64_t>(row), "path");
      if (written) check_array(std::string(*written), shapes, input, settings);
    });
  }
}

}  // namespace

void check_listed_arrays(std::span<const InputFile> inputs, std::span<const InputEntry> entries,
                         const KeptVersion& kept, const SourceContext& context) {
  std::optional<PackedShapes> shapes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const InputFile& input = inputs[i];
    if (input.form != InputFile::Form::kFile || entries[i].spans.empty() ||
        is_of_files(input, context.settings)) {
      continue;
    }
    if (!shapes) shapes = packed_shapes(kept, context.settings);
    if (shapes->empty()) return;
    const auto check = [&](const Rows& rows) {
      check_rows(*rows.batch, *shapes, input, context.settings);
    };
    scan_input(input, context, check,
               entries[i].spans.back().first + entries[i].spans.back().records);
  }
}

}  // namespace shardsmith
