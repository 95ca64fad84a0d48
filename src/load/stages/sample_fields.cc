// Turns a column of samples into tensors of their fields, at random steps and points.

#include <arrow/table.h>

#include <algorithm>
#include <cstring>

#include "base/permutation.h"
#include "base/text.h"
#include "formats/numpy/dtype.h"
#include "load/stages/zone_points.h"
#include "simulation/field.h"
#include "simulation/transpose.h"

namespace shardsmith {
namespace {

// Fields that are one node each, with equally many points, are read as those nodes have them,
// wherever in the tree they lie. Any others are read zone by zone.
class SampleFieldsStage : public Stage {
 public:
  SampleFieldsStage(const Dataset& rows, const LoaderOptions& options)
      : column_(rows, options), points_(options.points), named_(options.fields), fields_(named_) {
    if (rows.size() > 0) plan(rows);
    names_ = fields_;
    names_.emplace_back("times");
    if (points_) names_.emplace_back("points");
    if (zones_ && !is_plain_) names_ = zones_->tensor_names();
    if (zones_ && zones_->tensor_names() != names_) zones_.reset();
  }

  void apply(const Draw& draw, Batch& batch) const override {
    const BatchPtr rows = unwrap(batch.table->CombineChunksToBatch());
    const size_t first = batch.tensors.size();
    for (const std::string& name : names_) batch.tensors.push_back({name});
    draw.for_each_row([&](size_t i) {
      read_sample(column_.at(*rows, i), i, draw.items.size(), draw.seeds[i],
                  std::span(batch.tensors).subspan(first));
    });
    column_.remove_from(batch, *rows);
    std::ranges::copy(warnings_.messages(), std::back_inserter(batch.warnings));
  }

  void add_options(Hasher& hasher) const override {
    for (const std::string& field : named_) hasher.add_item(field);
  }

 private:
  void plan(const Dataset& rows) {
    try {
      const Sample first = column_.first_of(rows);
      if (named_.empty()) fields_ = solution_array_names(first);
      is_plain_ = !fields_.empty() && is_plain(first);
      zones_ = ZonePoints::plan(first, named_, points_);
    } catch (const DataError&) {
      // Plain fields need no sound zones, and the faults of named ones are reported with their row.
      if (named_.empty() && !is_plain_) throw;
    } catch (const UsageError&) {
      if (named_.empty() && !is_plain_) throw;
    }
    if (!zones_ && fields_.empty()) {
      throw UsageError("the samples have no coordinates or solutions; name fields=");
    }
    if (zones_ && !is_plain_) {
      const std::vector<std::string>& names = zones_->tensor_names();
      fields_.assign(names.begin(),
                     std::ranges::find(names.rbegin(), names.rend(), "times").base() - 1);
    }
  }

  bool is_plain(const Sample& sample) const {
    const size_t step = 0;
    std::optional<int64_t> points;
    try {
      return std::ranges::all_of(fields_, [&](const std::string& field) {
        const StoredNode* const node = find_field(sample, field, {&step, 1})[0];
        if (node == nullptr || !points_) return true;
        const int64_t own = point_axis(sample, *node, step).points;
        return std::exchange(points, own).value_or(own) == own;
      });
    } catch (const UsageError&) {
      return false;
    }
  }

  void read_sample(const Sample& sample, size_t i, size_t count, uint64_t seed,
                   std::span<BatchTensor> tensors) const {
    const std::vector<size_t> steps = column_.choose_steps(sample, seed);
    std::memcpy(room_in(tensors[fields_.size()], i, count, "<f8", {std::ssize(steps)}).data(),
                &sample.times()[steps[0]], steps.size() * sizeof(double));
    const auto nodes = is_plain_ || !zones_ ? plain_nodes(sample, steps) : std::nullopt;
    if (nodes) {
      read_plain(sample, *nodes, steps, seed, i, count, tensors);
    } else {
      zones_->read(sample, steps, seed, i, count, tensors, warnings_);
    }
  }

  // Each field's nodes for the steps in turn. A later sample may have more zones than the first.
  std::optional<std::vector<const StoredNode*>> plain_nodes(const Sample& sample,
                                                            std::span<const size_t> steps) const {
    std::vector<const StoredNode*> all;
    try {
      for (const std::string& field : fields_) {
        std::ranges::copy(find_field(sample, field, steps), std::back_inserter(all));
      }
    } catch (const UsageError&) {
      if (!zones_) throw;
      return {};
    }
    return all;
  }

  void read_plain(const Sample& sample, std::span<const StoredNode* const> all,
                  std::span<const size_t> steps, uint64_t seed, size_t i, size_t count,
                  std::span<BatchTensor> tensors) const {
    std::vector<int64_t> points;
    int64_t all_points = -1;
    if (points_ && !all.empty() && all[0] != nullptr) {
      all_points = point_axis(sample, *all[0], steps[0]).points;
      if (all_points < *points_) {
        fail<DataError>("it has {} points, and {} are wanted", all_points, *points_);
      }
      points = choose_points(*points_, all_points, derive_seed(seed, 1));
    }
    read_fields_ahead(sample, all, steps, points_ ? &points : nullptr);
    for (size_t k = 0; k < fields_.size(); ++k) {
      const auto nodes = all.subspan(k * steps.size());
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
        shape.insert(shape.begin(), std::ssize(steps));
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

  SampleColumn column_;
  std::optional<int64_t> points_;
  std::vector<std::string> named_;
  std::vector<std::string> fields_;
  /// Of all its tensors.
  std::vector<std::string> names_;
  /// Whether the first sample's fields are.
  bool is_plain_ = false;
  std::unique_ptr<ZonePoints> zones_;
  mutable Warnings warnings_;
};

}  // namespace

std::unique_ptr<Stage> sample_fields_stage(const Dataset& rows, const LoaderOptions& options) {
  if (!reads_samples(options) || options.graph) return nullptr;
  return std::make_unique<SampleFieldsStage>(rows, options);
}

}  // namespace shardsmith
