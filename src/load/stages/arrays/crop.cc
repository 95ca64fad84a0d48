// Turns columns of arrays or windows into tensors: of random crops, or else of whole arrays that
// are normalized as they are read.

#include <arrow/table.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "array/scaling.h"
#include "base/permutation.h"
#include "base/text.h"
#include "load/stages/arrays/array_columns.h"
#include "load/stages/arrays/foreground.h"
#include "load/stages/arrays/patch_writer.h"

namespace shardsmith {
namespace {

void check_crop_options(const LoaderOptions& options, const std::vector<std::string>& columns) {
  if (columns.empty())
    throw UsageError("crop needs a column of arrays, as `pack arrays` and windows make");
  if (std::ranges::any_of(options.crop, [](int64_t extent) { return extent < -1 || extent == 0; }))
    throw UsageError("a crop's extents must be positive");
  if (!options.crop_dims.empty() && options.crop_dims.size() != options.crop.size())
    throw UsageError("a crop names all its axes, or none");
  const auto require_column = [&](const char* option, const std::string& name) {
    if (std::ranges::count(columns, name) > 0) return;
    fail<UsageError>("{} names '{}', which is not a column of arrays.{} Those are {}.", option,
                     printable(name), did_you_mean(name, columns), quoted_list(columns));
  };
  for (const auto& [name, value] : options.pad) {
    if (!name.empty()) require_column("pad", name);
  }
  if (!options.foreground) return;
  const auto& [mask, share] = *options.foreground;
  require_column("foreground", mask);
  if (!(share >= 0 && share <= 1))
    fail<UsageError>("the foreground's share is from 0 to 1, not {}", share);
}

class CropStage : public Stage {
 public:
  CropStage(std::vector<ArrayColumn> columns, const LoaderOptions& options)
      : options_(options), columns_(std::move(columns)) {
    std::vector<std::string> names;
    for (const ArrayColumn& column : columns_) {
      names.push_back(column.name());
      writers_.emplace_back(column.name(), options);
    }
    if (!options.crop.empty()) check_crop_options(options, names);
    if (options.foreground)
      mask_ = std::ranges::find(names, options.foreground->first) - names.begin();
  }

  std::vector<std::string> own_columns() const override {
    std::vector<std::string> names;
    for (const ArrayColumn& column : columns_) {
      if (column.is_direct()) names.push_back(column.name());
    }
    return names;
  }

  // The first row settles the tensors' shapes. After that, no row changes what another uses.
  void apply(const Draw& draw, Batch& batch) const override {
    const size_t rows = draw.items.size();
    std::vector<std::shared_ptr<arrow::ChunkedArray>> read;
    std::vector<BatchTensor> tensors;
    for (const ArrayColumn& column : columns_) {
      read.push_back(column.is_direct() ? nullptr : batch.table->GetColumnByName(column.name()));
      tensors.push_back({column.name()});
      if (read.back())
        batch.table =
            unwrap(batch.table->RemoveColumn(batch.table->schema()->GetFieldIndex(column.name())));
    }
    const size_t axes = options_.crop.size();
    BatchTensor origins =
        make_tensor("crop_origin", "<i8", {std::ssize(draw.items), std::ssize(options_.crop)});
    Threads threads = draw.context.threads;
    std::vector<SharedWindows> shared;
    shared.reserve(columns_.size());
    const bool has_runs = axes == 0 && (!options_.shuffle || options_.block > 1);
    for (const ArrayColumn& column : columns_)
      shared.push_back(has_runs ? column.read_together(draw) : SharedWindows());
    const auto crop = [&](size_t i) {
      Draw{draw.feed, draw.items.subspan(i, 1)}.for_each_row([&](size_t) {
        std::vector<RowArray> arrays;
        arrays.reserve(columns_.size());
        for (size_t k = 0; k < columns_.size(); ++k) {
          const auto& known = shared[k].rows;
          arrays.push_back(known.empty() ? columns_[k].at(draw, read[k].get(), i) : *known[i]);
        }
        if (i == 0) threads = threads_for(arrays[0].box.array, draw.context.threads);
        std::ranges::copy(crop_row(draw, arrays, i, tensors),
                          origins.bytes->mutable_data_as<int64_t>() + (i * axes));
      });
    };
    crop(0);
    parallel_for(rows - 1, threads, [&](size_t i) { crop(i + 1); });
    if (axes > 0) tensors.push_back(std::move(origins));
    std::ranges::move(tensors, std::back_inserter(batch.tensors));
    std::ranges::copy(warnings_.messages(), std::back_inserter(batch.warnings));
  }

  void add_options(Hasher& hasher) const override {
    for (const std::string& dim : options_.crop_dims) hasher.add_item("axis " + dim);
    for (const auto& [name, value] : options_.pad)
      hasher.add_item(fmt::format("pad {} {}", value, name));
    if (const auto& given = options_.foreground)
      hasher.add_item(fmt::format("foreground {} {}", given->second, given->first));
  }

 private:
  std::vector<SharedAxis> crop_axes(std::span<const RowArray> arrays) const {
    const Shape& crop = options_.crop;
    const bool has_names = !options_.crop_dims.empty();
    std::vector<NamedShape> shapes;
    for (size_t k = 0; k < arrays.size() && !crop.empty(); ++k) {
      const bool goes_by_place = !has_names && columns_[k].is_packed();
      const NamedShape& own =
          shapes.emplace_back(NamedShape{columns_[k].name(), arrays[k].box.shape(),
                                         goes_by_place ? Dims() : columns_[k].dims_of(arrays[k])});
      if (goes_by_place && own.shape.size() < crop.size()) {
        fail<DataError>("its '{}' has the shape ({}), with fewer axes than the crop",
                        printable(own.name), fmt::join(own.shape, ", "));
      }
    }
    std::vector<SharedAxis> axes;
    for (int64_t i = 0; i < std::ssize(crop); ++i) {
      const AxisName axis = has_names ? AxisName(options_.crop_dims[i]) : i - std::ssize(crop);
      axes.push_back(find_shared_axis(shapes, axis, crop[i] < 0, warnings_));
    }
    require_distinct_axes(axes);
    return axes;
  }

  Shape choose_origin(std::span<const RowArray> arrays, std::span<const SharedAxis> axes,
                      uint64_t seed, int threads) const {
    // The numbers below these are the axes'.
    constexpr uint64_t kShareSeed = kMostAxes;
    constexpr uint64_t kPickSeed = kMostAxes + 1;
    std::optional<Shape> centre;
    if (options_.foreground && static_cast<double>(derive_seed(seed, kShareSeed) >> 11) <
                                   options_.foreground->second * 0x1p53) {
      const RowArray& mask = arrays[mask_];
      centre = foreground_.pick(mask.box, mask.identity, derive_seed(seed, kPickSeed), threads);
    }
    Shape origin(axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
      const int64_t room = axes[i].length - options_.crop[i];
      if (options_.crop[i] < 0 || room <= 0) continue;
      const int place = axes[i].places[mask_];
      origin[i] = centre && place >= 0
                      ? std::clamp<int64_t>((*centre)[place] - (options_.crop[i] / 2), 0, room)
                      : pick_below(room + 1, derive_seed(seed, i));
    }
    return origin;
  }

  // Returns the origin.
  Shape crop_row(const Draw& draw, std::span<const RowArray> arrays, size_t i,
                 std::span<BatchTensor> tensors) const {
    const int threads = thread_count(draw.context.threads);
    const std::vector<SharedAxis> axes = crop_axes(arrays);
    Shape origin = choose_origin(arrays, axes, draw.seeds[i], threads);
    for (size_t k = 0; k < arrays.size(); ++k) {
      const ArrayBox& array = arrays[k].box;
      const std::string& name = columns_[k].name();
      if (columns_[k].is_packed()) {
        if (auto warning = scaling_.add(name, array.array)) warnings_.add(std::move(*warning));
      }
      Shape shape = array.shape();
      Box box{Shape(shape.size()), shape};
      for (size_t axis = 0; axis < axes.size(); ++axis) {
        const int place = axes[axis].places[k];
        const int64_t extent = options_.crop[axis];
        if (place < 0 || extent < 0) continue;
        if (shape[place] < extent && !writers_[k].pads()) {
          fail<DataError>(
              "its '{}' has the shape ({}), which is smaller than the crop. pad= fills the rest.",
              printable(name), fmt::join(array.shape(), ", "));
        }
        box.start[place] = origin[axis];
        box.shape[place] = std::min(shape[place], extent);
        shape[place] = extent;
      }
      const Dtype dtype = writers_[k].dtype_for(array.dtype(), warnings_);
      const auto room = room_in(tensors[k], i, draw.items.size(), dtype.text(), shape);
      writers_[k].write(array, box, dtype, shape,
                        {reinterpret_cast<char*>(room.data()), room.size()}, threads);
    }
    return origin;
  }

  LoaderOptions options_;
  std::vector<ArrayColumn> columns_;
  std::vector<PatchWriter> writers_;
  size_t mask_ = 0;
  Foreground foreground_;
  mutable ScalingCheck scaling_;
  mutable Warnings warnings_;
};

}  // namespace

std::unique_ptr<Stage> crop_stage(const Dataset& rows, const LoaderOptions& options) {
  std::vector<ArrayColumn> columns = ArrayColumn::find(rows, options);
  if (options.crop.empty() && columns.empty()) return nullptr;
  return std::make_unique<CropStage>(std::move(columns), options);
}

}  // namespace shardsmith
