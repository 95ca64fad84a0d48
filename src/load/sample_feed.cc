#include <arrow/array.h>
#include <arrow/table.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/permutation.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "formats/numpy/dtype.h"
#include "io/folder.h"
#include "load/feed.h"
#include "simulation/field.h"
#include "simulation/sample_state.h"
#include "simulation/transpose.h"

namespace shardsmith {
namespace {

// The names of the coordinates and of the solutions' arrays.
std::vector<std::string> usual_fields(const Sample& sample) {
  const StoredSample& stored = sample.state().stored;
  std::set<std::string_view> parents;
  std::vector<std::string> names;
  for (const int32_t position : stored.steps.at(0)) {
    const StoredNode& node = stored.nodes[position];
    if (is_one_of(node.label, {"GridCoordinates_t", "FlowSolution_t"})) parents.insert(node.path);
    const std::string name = io::name_of(node.path);
    if (node.label == "DataArray_t" && !node.dtype.empty() &&
        parents.contains(cgns::parent_path(node.path)) && std::ranges::count(names, name) == 0) {
      names.push_back(name);
    }
  }
  if (names.empty()) throw UsageError("the samples have no coordinates or solutions; name fields=");
  return names;
}

class SampleFeed : public RowFeed {
 public:
  SampleFeed(const Dataset& rows, const LoaderOptions& options)
      : RowFeed(rows), steps_(options.steps), points_(options.points), fields_(options.fields) {
    column_ = find_sample_column(*rows.schema());
    if (column_ < 0) {
      throw UsageError("steps, points and fields need a column of samples, as `pack cgns` makes");
    }
    if (steps_.value_or(1) < 1 || points_.value_or(1) < 1) {
      throw UsageError("steps and points must be at least 1");
    }
    if (fields_.empty() && rows.size() > 0) {
      fields_ = usual_fields(sample_at(*unwrap(rows.slice(0, 1)->CombineChunksToBatch()), 0));
    }
  }

  Batch read(std::span<const int64_t> items, std::span<const uint64_t> seeds) const override {
    if (items.empty()) return emptied(read(std::array<int64_t, 1>(), std::array<uint64_t, 1>()));
    Batch batch = RowFeed::read(items, seeds);
    const BatchPtr rows = unwrap(batch.table->CombineChunksToBatch());
    for (const std::string& field : fields_) batch.tensors.push_back({field});
    batch.tensors.push_back({"times"});
    if (points_) batch.tensors.push_back({"points"});
    for (size_t i = 0; i < items.size(); ++i) {
      try {
        read_sample(sample_at(*rows, i), i, items.size(), seeds[i], batch.tensors);
      } catch (const UsageError& error) {
        fail<DataError>("{}: {}", place_of(items[i]), error.what());
      } catch (const DataError& error) {
        fail<DataError>("{}: {}", place_of(items[i]), error.what());
      }
    }
    batch.table = unwrap(batch.table->RemoveColumn(column_));
    return batch;
  }

 private:
  Sample sample_at(const arrow::RecordBatch& rows, int64_t row) const {
    const std::optional<Sample> sample = reader_.read(*rows.column(column_), row);
    if (!sample) throw DataError("its sample is null");
    return *sample;
  }

  // Ascending, and each at most once.
  static std::vector<int64_t> choose_points(int64_t wanted, int64_t count, uint64_t seed) {
    if (count < wanted) fail<DataError>("it has {} points, and {} are wanted", count, wanted);
    const Permutation shuffled(count, seed);
    std::vector<int64_t> points(wanted);
    for (int64_t i = 0; i < wanted; ++i) points[i] = shuffled(i);
    std::ranges::sort(points);
    return points;
  }

  void read_sample(const Sample& sample, size_t i, size_t count, uint64_t seed,
                   std::vector<BatchTensor>& tensors) const {
    const int64_t available = std::ssize(sample.times());
    const int64_t length = steps_.value_or(available);
    if (available < length)
      fail<DataError>("it has {} steps, and {} are wanted", available, length);
    std::vector<size_t> steps(length);
    std::iota(steps.begin(), steps.end(), pick_below(available - length + 1, derive_seed(seed, 0)));
    std::memcpy(room_in(tensors[fields_.size()], i, count, "<f8", {length}).data(),
                &sample.times()[steps[0]], length * sizeof(double));

    std::vector<int64_t> points;
    int64_t all_points = -1;
    for (size_t k = 0; k < fields_.size(); ++k) {
      const std::vector<const StoredNode*> nodes = find_field(sample, fields_[k], steps);
      std::span<std::byte> room;
      for (size_t t = 0; t < steps.size(); ++t) {
        const StoredNode* const node = nodes[t];
        if (node == nullptr || node->dtype != nodes[0]->dtype || node->shape != nodes[0]->shape) {
          fail<DataError>("its '{}' is missing or changes shape at time {}", printable(fields_[k]),
                          sample.times()[steps[t]]);
        }
        NodeValue value{node->dtype, node->shape, sample.state().bytes_of(*node)};
        if (points_) {
          const PointAxis axis = point_axis(sample, *node, steps[t]);
          if (all_points < 0) {
            points = choose_points(*points_, all_points = axis.points, derive_seed(seed, 1));
          }
          if (axis.points != all_points) {
            fail<DataError>(
                "its '{}' has {} points, and '{}' has {}. Name fields= that share theirs.",
                printable(fields_[k]), axis.points, printable(fields_[0]), all_points);
          }
          value = at_points(sample, *node, axis, points);
        }
        Shape shape = value.shape;
        shape.insert(shape.begin(), length);
        if (t == 0) room = room_in(tensors[k], i, count, value.dtype, shape);
        const BufferPtr bytes =
            transposed(value.bytes, Shape(value.shape.rbegin(), value.shape.rend()),
                       parse_dtype(value.dtype).bytes);
        std::copy_n(bytes->data_as<std::byte>(), bytes->size(), room.data() + (t * bytes->size()));
      }
    }
    if (points_) {
      std::memcpy(room_in(tensors.back(), i, count, "<i8", {*points_}).data(), points.data(),
                  points.size() * sizeof(int64_t));
    }
  }

  std::optional<int64_t> steps_;
  std::optional<int64_t> points_;
  std::vector<std::string> fields_;
  int column_;
  SampleReader reader_;
};

}  // namespace

std::unique_ptr<Feed> sample_feed(const Dataset& dataset, const LoaderOptions& options) {
  return std::make_unique<SampleFeed>(dataset, options);
}

}  // namespace shardsmith
