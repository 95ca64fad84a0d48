// Turns a column of samples into tensors of their fields, at random steps and points.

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
#include "load/stages/stage.h"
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

class SampleFieldsStage : public Stage {
 public:
  SampleFieldsStage(const Dataset& rows, const LoaderOptions& options)
      : steps_(options.steps), points_(options.points), named_(options.fields), fields_(named_) {
    if (find_sample_column(*rows.schema()) < 0) {
      throw UsageError("steps, points and fields need a column of samples, as `pack cgns` makes");
    }
    if (steps_.value_or(1) < 1 || points_.value_or(1) < 1) {
      throw UsageError("steps and points must be at least 1");
    }
    if (fields_.empty() && rows.size() > 0) {
      fields_ = usual_fields(sample_at(*unwrap(rows.slice(0, 1)->CombineChunksToBatch()), 0));
    }
  }

  void apply(const Draw& draw, Batch& batch) const override {
    const BatchPtr rows = unwrap(batch.table->CombineChunksToBatch());
    const size_t first = batch.tensors.size();
    for (const std::string& field : fields_) batch.tensors.push_back({field});
    batch.tensors.push_back({"times"});
    if (points_) batch.tensors.push_back({"points"});
    draw.for_each_row([&](size_t i) {
      read_sample(sample_at(*rows, i), i, draw.items.size(), draw.seeds[i],
                  std::span(batch.tensors).subspan(first));
    });
    batch.table = unwrap(batch.table->RemoveColumn(find_sample_column(*rows->schema())));
  }

  void add_options(Hasher& hasher) const override {
    for (const std::string& field : named_) hasher.add_item(field);
  }

 private:
  Sample sample_at(const arrow::RecordBatch& rows, int64_t row) const {
    const auto sample = reader_.read(*rows.column(find_sample_column(*rows.schema())), row);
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
                   std::span<BatchTensor> tensors) const {
    const int64_t available = std::ssize(sample.times());
    const int64_t length = steps_.value_or(available);
    if (available < length)
      fail<DataError>("it has {} steps, and {} are wanted", available, length);
    std::vector<size_t> steps(length);
    std::iota(steps.begin(), steps.end(), pick_below(available - length + 1, derive_seed(seed, 0)));
    std::memcpy(room_in(tensors[fields_.size()], i, count, "<f8", {length}).data(),
                &sample.times()[steps[0]], length * sizeof(double));

    std::vector<const StoredNode*> all;
    for (const std::string& field : fields_) {
      std::ranges::copy(find_field(sample, field, steps), std::back_inserter(all));
    }
    std::vector<int64_t> points;
    int64_t all_points = -1;
    if (points_ && !all.empty() && all[0] != nullptr) {
      all_points = point_axis(sample, *all[0], steps[0]).points;
      points = choose_points(*points_, all_points, derive_seed(seed, 1));
    }
    read_fields_ahead(sample, all, steps, points_ ? &points : nullptr);
    for (size_t k = 0; k < fields_.size(); ++k) {
      const auto nodes = std::span(all).subspan(k * steps.size());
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
  std::vector<std::string> named_;
  std::vector<std::string> fields_;
  SampleReader reader_;
};

}  // namespace

std::unique_ptr<Stage> sample_fields_stage(const Dataset& rows, const LoaderOptions& options) {
  const bool is_asked =
      options.steps || options.points || (!options.fields.empty() && !makes_windows(options));
  return is_asked ? std::make_unique<SampleFieldsStage>(rows, options) : nullptr;
}

}  // namespace shardsmith
