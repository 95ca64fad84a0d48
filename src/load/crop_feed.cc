#include <arrow/array.h>
#include <arrow/table.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "array/scaling.h"
#include "base/fail.h"
#include "base/permutation.h"
#include "base/text.h"
#include "base/warnings.h"
#include "columns/batch.h"
#include "columns/cells.h"
#include "load/feed.h"

namespace shardsmith {
namespace {

class CropFeed : public RowFeed {
 public:
  CropFeed(const Dataset& rows, Shape crop) : RowFeed(rows), crop_(std::move(crop)) {
    for (int i = 0; i < rows.schema()->num_fields(); ++i) {
      if (holds_arrays(*rows.schema()->field(i))) columns_.push_back(i);
    }
    if (columns_.empty()) throw UsageError("crop needs a column of arrays, as `pack arrays` makes");
    if (std::ranges::any_of(crop_, [](int64_t extent) { return extent < -1 || extent == 0; })) {
      throw UsageError("a crop's extents must be positive");
    }
  }

  Batch read(std::span<const int64_t> items, std::span<const uint64_t> seeds) const override {
    // With no row there would be no dtype or shape.
    if (items.empty()) return emptied(read(std::array<int64_t, 1>(), std::array<uint64_t, 1>()));
    Batch batch = RowFeed::read(items, seeds);
    const BatchPtr rows = unwrap(batch.table->CombineChunksToBatch());
    for (const int column : columns_) batch.tensors.push_back({rows->column_name(column)});
    BatchTensor origins = make_tensor("crop_origin", "<i8", {std::ssize(items), std::ssize(crop_)});
    for (size_t i = 0; i < items.size(); ++i) {
      try {
        std::ranges::copy(crop_row(*rows, i, seeds[i], batch.tensors),
                          origins.bytes->mutable_data_as<int64_t>() + (i * crop_.size()));
      } catch (const DataError& error) {
        fail<DataError>("{}: {}", place_of(items[i]), error.what());
      }
    }
    batch.tensors.push_back(std::move(origins));
    batch.warnings = warnings_.messages();
    for (auto column = columns_.rbegin(); column != columns_.rend(); ++column) {
      batch.table = unwrap(batch.table->RemoveColumn(*column));
    }
    return batch;
  }

 private:
  // Returns the origin.
  Shape crop_row(const arrow::RecordBatch& rows, size_t i, uint64_t seed,
                 std::vector<BatchTensor>& tensors) const {
    Shape origin(crop_.size());
    Shape extents;
    for (size_t k = 0; k < columns_.size(); ++k) {
      const DataPtr paths = rows.column_data(columns_[k]);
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
      array.read(key, room_in(tensors[k], i, rows.num_rows(), array.dtype(), shape));
    }
    return origin;
  }

  Shape crop_;
  std::vector<int> columns_;
  mutable ScalingCheck scaling_;
  mutable Warnings warnings_;
};

}  // namespace

std::unique_ptr<Feed> crop_feed(const Dataset& dataset, const Shape& crop) {
  return std::make_unique<CropFeed>(dataset, crop);
}

}  // namespace shardsmith
