// Windows of arrays: of some that are given, or of those in each row of a dataset.

#include "shardsmith/windows.h"

#include <arrow/table.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "array/scaling.h"
#include "base/hash.h"
#include "base/permutation.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "dataset/arrays/axes.h"
#include "dataset/arrays/stored_values.h"
#include "dataset/arrays/tensor_columns.h"
#include "dataset/arrays/window_store.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

using NamedArrays = std::vector<std::pair<std::string, Array>>;

// How the windows of one array are cut. It is the same in every row.
struct ArrayCut {
  FieldPtr field;
  /// Of a window, with an axis that is dropped.
  Shape shape;
  /// The array's axis for each of the windows', or -1.
  std::vector<int> places;
  bool drops_first;

  Box box_at(const Shape& origin) const {
    Box box{Shape(shape.size()), shape};
    for (size_t k = 0; k < places.size(); ++k) {
      if (places[k] >= 0) box.start[places[k]] = origin[k];
    }
    return box;
  }
};

struct RowCuts {
  std::vector<ArrayCut> arrays;
  Shape lengths;
};

RowCuts plan_cuts(const NamedArrays& arrays, const WindowOptions& options, Warnings& warnings) {
  std::vector<NamedShape> shapes;
  for (const auto& [name, array] : arrays) shapes.push_back({name, array.shape(), array.dims()});
  const std::vector<WindowAxis> axes = WindowGrid::axes_of(options);
  std::vector<SharedAxis> shared;
  RowCuts cuts;
  for (const WindowAxis& axis : axes) {
    shared.push_back(find_shared_axis(shapes, axis.axis, axis.size < 0, warnings));
    cuts.lengths.push_back(shared.back().length);
  }
  require_distinct_axes(shared);
  for (size_t i = 0; i < arrays.size(); ++i) {
    auto& [name, shape, dims] = shapes[i];
    std::vector<int> places;
    for (size_t k = 0; k < axes.size(); ++k) {
      places.push_back(shared[k].places[i]);
      if (places[k] >= 0 && axes[k].size > 0) shape[places[k]] = axes[k].size;
    }
    const bool drops = options.axes.empty() && places[0] == 0;
    if (drops && !dims.empty()) dims.erase(dims.begin());
    FieldPtr field = window_field(name, arrays[i].second.store().dtype,
                                  {shape.begin() + int{drops}, shape.end()}, dims);
    cuts.arrays.push_back({std::move(field), shape, std::move(places), drops});
  }
  return cuts;
}

arrow::FieldVector fields_of(const Dataset& rows, const std::map<int, ArrayCut>& cuts) {
  arrow::FieldVector fields(rows.schema()->num_fields());
  for (const auto& [column, cut] : cuts) fields[column] = cut.field;
  return fields;
}

class ArrayWindows : public WindowStore {
 public:
  ArrayWindows(const Dataset& rows, std::map<int, ArrayCut> cuts, WindowGrid grid)
      : WindowStore(rows, fields_of(rows, cuts), std::move(grid)), cuts_(std::move(cuts)) {}

  std::optional<WindowPlace> window_at(int64_t row, int column) const override {
    const auto cut = cuts_.find(column);
    if (cut == cuts_.end()) return std::nullopt;
    const WindowGrid::Window window = grid()[row];
    Box box = cut->second.box_at(window.origin);
    const uint64_t identity =
        hash64(bytes_of(std::span(box.start)),
               derive_seed(reinterpret_cast<uintptr_t>(&cut->second), window.source));
    return WindowPlace{{array_at(window.source, column), std::move(box), cut->second.drops_first},
                       identity};
  }

 protected:
  virtual Array array_at(int64_t source_row, int column) const {
    const RowRange one{source_row, source_row + 1};
    return open_array(std::string(bytes_at(*source().read({&one, 1}, {&column, 1}, {})[0][0], 0)));
  }

 private:
  struct Read {
    Box box;
    int64_t first;
    int64_t count = 1;
  };

  // Windows that adjoin on the first axis are one box, which needs no copy.
  std::vector<Read> plan_reads(int column, Windows windows) const {
    const ArrayCut& cut = cuts_.at(column);
    std::vector<Read> reads;
    for (int64_t i = 0; i < std::ssize(windows); ++i) {
      const bool is_same_array = i > 0 && windows[i].source == windows[i - 1].source;
      Box box = cut.box_at(windows[i].origin);
      if (is_same_array && !box.start.empty()) {
        Box& last = reads.back().box;
        if (box.start[0] == last.start[0] + last.shape[0] &&
            std::equal(box.start.begin() + 1, box.start.end(), last.start.begin() + 1)) {
          last.shape[0] += box.shape[0];
          ++reads.back().count;
          continue;
        }
      }
      reads.push_back({std::move(box), i});
    }
    return reads;
  }

  Chunks cut(int column, const Chunks& /*whole*/, Windows windows, int threads) const override {
    const TypePtr& type = schema()->field(column)->type();
    const int64_t bytes = volume(cuts_.at(column).shape, item_dtype(*type).value_or(Dtype()).bytes);
    const BufferPtr items = allocate<char>(volume(Shape{std::ssize(windows), bytes}));
    const std::vector<Read> reads = plan_reads(column, windows);
    // Many sources are opened one at a time, since a process may have only so many maps.
    std::vector<ArrayBox> boxes;
    if (source().size() == 1) {
      const Array array = array_at(0, column);
      for (const Read& read : reads) boxes.push_back({array, read.box});
    }
    std::vector<ArrayBox*> places(boxes.size());
    std::iota(places.begin(), places.end(), boxes.data());
    const std::vector<BufferPtr> copies = share_reads(places, threads);
    const Threads readers =
        reads.size() < 2 ? 1 : threads_for(array_at(windows[0].source, column), threads);
    parallel_for(reads.size(), readers, [&](size_t i) {
      const auto& [box, first, count] = reads[i];
      const ArrayBox from =
          boxes.empty() ? ArrayBox{array_at(windows[first].source, column), box} : boxes[i];
      from.read({}, items->mutable_span_as<char>().subspan(first * bytes, count * bytes),
                thread_count(threads));
    });
    return {tensor_column(type, std::ssize(windows), items)};
  }

  std::map<int, ArrayCut> cuts_;
};

// Its source is one row of nulls.
class GivenArrayWindows : public ArrayWindows {
 public:
  GivenArrayWindows(NamedArrays arrays, std::map<int, ArrayCut> cuts, WindowGrid grid)
      : ArrayWindows(one_row(arrays), std::move(cuts), std::move(grid)),
        arrays_(std::move(arrays)) {}

  std::string place_of(int64_t row) const override {
    return "the window at " + shape_text(grid()[row].origin);
  }

  // Some values stand for each array, wherever it lies.
  std::string fingerprint() const override {
    constexpr uint64_t kProbes = 8;
    constexpr int64_t kItemsInProbe = 256;
    Hasher hasher;
    hasher.add_item(WindowStore::fingerprint());
    for (const auto& [name, array] : arrays_) {
      const Shape& shape = array.shape();
      Shape cell(shape.size(), 1);
      if (!cell.empty()) cell.back() = kItemsInProbe;
      const int64_t cells = volume(grid_of(shape, cell));
      for (uint64_t i = 0; i < kProbes && cells > 0; ++i) {
        const Box box = cell_at(pick_below(cells, scramble(i)), shape, cell);
        std::string items(volume(box.shape, array.item_bytes()), '\0');
        ArrayBox{array, box}.read({}, items, 1);
        hasher.add_item(items);
      }
    }
    return hasher.hex();
  }

 private:
  static Dataset one_row(const NamedArrays& arrays) {
    arrow::FieldVector fields;
    for (const auto& [name, array] : arrays) fields.push_back(arrow::field(name, arrow::null()));
    const Chunks null = {arrow::ArrayData::Make(arrow::null(), 1, {nullptr}, 1)};
    return from_arrow(to_table(arrow::schema(fields), std::vector(fields.size(), null), 1));
  }

  Array array_at(int64_t /*source_row*/, int column) const override {
    return arrays_[column].second;
  }

  NamedArrays arrays_;
};

Dataset packed_array_windows(const Dataset& rows, const std::vector<int>& columns,
                             const WindowOptions& options, Warnings& warnings) {
  if (rows.size() == 0) throw UsageError("the dataset has no row, so its windows have no shape");
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const int column : columns) names.push_back(rows.schema()->field(column)->name());
  ScalingCheck scaling;
  std::map<int, ArrayCut> cuts;
  std::vector<int64_t> lengths;
  scan_rows(rows.select_columns(names), [&](int64_t first, const BatchPtr& batch) {
    std::vector<RowCuts> found(batch->num_rows());
    parallel_for(found.size(), 0, [&](size_t i) {
      try {
        NamedArrays arrays;
        for (int k = 0; k < batch->num_columns(); ++k) {
          const Array& array =
              arrays.emplace_back(names[k], array_in(*batch->column_data(k), i, names[k])).second;
          if (auto warning = scaling.add(names[k], array)) warnings.add(std::move(*warning));
        }
        found[i] = plan_cuts(arrays, options, warnings);
      } catch (const UsageError& error) {
        fail<UsageError>("{}: {}", rows.place_of(first + i), error.what());
      } catch (const DataError& error) {
        fail<DataError>("{}: {}", rows.place_of(first + i), error.what());
      }
    });
    for (int64_t row = first; const RowCuts& own : found) {
      lengths.insert(lengths.end(), own.lengths.begin(), own.lengths.end());
      for (size_t k = 0; k < columns.size(); ++k) {
        const ArrayCut& usual = cuts.try_emplace(columns[k], own.arrays[k]).first->second;
        if (usual.places == own.arrays[k].places && usual.field->Equals(own.arrays[k].field, true))
          continue;
        fail<DataError>(
            "{}: the windows of its '{}' differ from the first row's in dtype, in the names of "
            "their axes, or in shape: {} and {}. Give a size for each axis whose length varies.",
            rows.place_of(row), printable(names[k]), shape_text(own.arrays[k].shape),
            shape_text(usual.shape));
      }
      ++row;
    }
  });
  return Dataset(std::make_shared<ArrayWindows>(rows, std::move(cuts),
                                                WindowGrid(options, std::move(lengths), warnings)));
}

void pass_on(const Warnings& warnings, const WindowOptions& options) {
  if (options.on_warning) std::ranges::for_each(warnings.messages(), options.on_warning);
}

}  // namespace

Dataset windows(const NamedArrays& arrays, const WindowOptions& options) {
  if (arrays.empty()) throw UsageError("windows need at least one array");
  Warnings warnings;
  RowCuts planned = plan_cuts(arrays, options, warnings);
  std::map<int, ArrayCut> cuts;
  for (int i = 0; const auto& [name, array] : arrays) {
    if (std::ranges::count(arrays, name, &NamedArrays::value_type::first) > 1)
      fail<UsageError>("two columns would be called '{}'", printable(name));
    if (auto warning = scale_warning(name, array)) warnings.add(std::move(*warning));
    cuts.emplace(i, std::move(planned.arrays[i]));
    ++i;
  }
  const Dataset rows(std::make_shared<GivenArrayWindows>(
      arrays, std::move(cuts), WindowGrid(options, std::move(planned.lengths), warnings)));
  pass_on(warnings, options);
  return rows;
}

Dataset windows(const Dataset& rows, const WindowOptions& options) {
  std::vector<int> columns;
  for (int i = 0; i < rows.schema()->num_fields(); ++i) {
    if (holds_arrays(*rows.schema()->field(i))) columns.push_back(i);
  }
  if (columns.empty() && find_sample_column(*rows.schema()) < 0) {
    throw UsageError(
        "windows need a column of arrays or samples, as `pack arrays` and `pack cgns` make");
  }
  Warnings warnings;
  Dataset result = columns.empty() ? sample_windows(rows, options, warnings)
                                   : packed_array_windows(rows, columns, options, warnings);
  pass_on(warnings, options);
  return result;
}

}  // namespace shardsmith
