// Turns columns of arrays into tensors of random crops.

#include <arrow/array.h>
#include <arrow/table.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "array/scaling.h"
#include "array/store.h"
#include "base/fail.h"
#include "base/permutation.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/warnings.h"
#include "columns/batch.h"
#include "columns/cells.h"
#include "load/stages/stage.h"

namespace shardsmith {
namespace {

std::vector<int> array_columns(const arrow::Schema& schema) {
  std::vector<int> columns;
  for (int i = 0; i < schema.num_fields(); ++i) {
    if (holds_arrays(*schema.field(i))) columns.push_back(i);
  }
  return columns;
}

class CropStage : public Stage {
 public:
  CropStage(const Dataset& rows, Shape crop) : crop_(std::move(crop)) {
    if (array_columns(*rows.schema()).empty())
      throw UsageError("crop needs a column of arrays, as `pack arrays` makes");
    if (std::ranges::any_of(crop_, [](int64_t extent) { return extent < -1 || extent == 0; })) {
      throw UsageError("a crop's extents must be positive");
    }
  }

  void apply(const Draw& draw, Batch& batch) const override {
    const BatchPtr rows = unwrap(batch.table->CombineChunksToBatch());
    const std::vector<int> columns = array_columns(*rows->schema());
    for (const int column : columns) batch.tensors.push_back({rows->column_name(column)});
    BatchTensor origins = make_tensor("crop_origin", "<i8", {rows->num_rows(), std::ssize(crop_)});
    const int threads = thread_count(draw.context.threads);
    draw.for_each_row([&](size_t i) {
      std::ranges::copy(crop_row(*rows, columns, i, draw.seeds[i], threads,
                                 std::span(batch.tensors).last(columns.size())),
                        origins.bytes->mutable_data_as<int64_t>() + (i * crop_.size()));
    });
    batch.tensors.push_back(std::move(origins));
    std::ranges::copy(warnings_.messages(), std::back_inserter(batch.warnings));
    for (auto column = columns.rbegin(); column != columns.rend(); ++column) {
      batch.table = unwrap(batch.table->RemoveColumn(*column));
    }
  }

 private:
  // Returns the origin.
  Shape crop_row(const arrow::RecordBatch& rows, std::span<const int> columns, size_t i,
                 uint64_t seed, int threads, std::span<BatchTensor> tensors) const {
    Shape origin(crop_.size());
    Shape extents;
    for (size_t k = 0; k < columns.size(); ++k) {
      const DataPtr paths = rows.column_data(columns[k]);
      const std::string name = printable(tensors[k].name);
      if (!is_valid(*paths, i)) fail<DataError>("its '{}' is null", name);
      const Array array = open_array(std::string(bytes_at(*paths, i)));
      if (auto warning = scaling_.add(tensors[k].name, array)) warnings_.add(std::move(*warning));
      Shape shape = array.shape();
      const auto unfit = [&](std::string_view why) {
        fail<DataError>("its '{}' has the shape ({}), {}", name, fmt::join(array.shape(), ", "),
                        why);
      };
      if (shape.size() < crop_.size()) unfit("with fewer axes than the crop");
      const size_t lead = shape.size() - crop_.size();
      if (k == 0) extents.assign(shape.begin() + lead, shape.end());
      Key key(shape.size(), Slice());
      for (size_t axis = 0; axis < crop_.size(); ++axis) {
        if (crop_[axis] < 0) continue;
        if (shape[lead + axis] != extents[axis]) unfit("unlike the row's first array");
        if (extents[axis] < crop_[axis]) unfit("which is smaller than the crop");
        origin[axis] = pick_below(extents[axis] - crop_[axis] + 1, derive_seed(seed, axis));
        key[lead + axis] = Slice{origin[axis], origin[axis] + crop_[axis]};
        shape[lead + axis] = crop_[axis];
      }
      const auto room = room_in(tensors[k], i, rows.num_rows(), array.dtype(), shape);
      array.store().read_key(key, {reinterpret_cast<char*>(room.data()), room.size()}, threads);
    }
    return origin;
  }

  Shape crop_;
  mutable ScalingCheck scaling_;
  mutable Warnings warnings_;
};

}  // namespace

std::unique_ptr<Stage> crop_stage(const Dataset& rows, const LoaderOptions& options) {
  return options.crop.empty() ? nullptr : std::make_unique<CropStage>(rows, options.crop);
}

}  // namespace shardsmith
