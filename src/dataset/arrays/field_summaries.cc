// A field of a sample's zones is summed up as the loader gives it: without rind, and as an array of
// the shape (points, ...).

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include <map>
#include <utility>

#include "base/heartbeat.h"
#include "dataset/arrays/summaries.h"
#include "formats/numpy/numbers.h"
#include "simulation/field.h"
#include "simulation/mesh/values.h"

namespace shardsmith {
namespace {

class FieldSummarizer {
 public:
  FieldSummarizer(std::string name, bool is_named, std::optional<AxisName> axis)
      : summary{std::move(name)}, is_named_(is_named), axis_(std::move(axis)) {}

  void add_step(const mesh::Mesh& step) {
    std::optional<mesh::Field> field = mesh::field_named(step, summary.name);
    const bool is_pos = summary.name == "pos" && is_named_;
    if (is_pos) {
      std::vector<std::string> axes;
      mesh::add_axes(step, axes);
      field = mesh::positions(step, axes);
    }
    if (!field) return add_other_nodes(step.tree);
    for (size_t zone = 0; zone < step.zones.size(); ++zone) {
      if (field->is_in(zone)) add_zone(step, *field, zone, is_pos);
    }
  }

  Summary summary;

 private:
  // Steps share nodes, which are read once.
  template <typename Compute>
  void add(const std::vector<const StoredNode*>& nodes, const std::string& dtype,
           const Compute& compute) {
    heartbeat();
    const Dtype type = parse_dtype(dtype);
    if (!is_named_ && !is_real_number(type)) return;
    require_real(summary.name, type);
    const auto [known, is_new] = known_.try_emplace(nodes);
    if (is_new) known->second = compute(type);
    summary.moments.add(known->second);
  }

  int place_in(const Shape& shape) const {
    return axis_ ? find_axis({summary.name, shape}, *axis_) : -1;
  }

  // `place` is among its axes, whose values lie in Fortran order.
  void add_node(const Sample& sample, const StoredNode& node, int place) {
    add({&node}, node.dtype, [&](const Dtype& type) {
      const int rank = static_cast<int>(node.shape.size());
      ChannelMoments moments = ChannelMoments::of(
          type, std::string_view(*sample.state().bytes_of(node)),
          {node.shape.rbegin(), node.shape.rend()}, place < 0 ? -1 : rank - 1 - place);
      if (place >= 0) moments.axis = place - rank;
      return moments;
    });
  }

  void add_other_nodes(const mesh::StepTree& tree) {
    const StoredSample& stored = tree.sample().state().stored;
    const auto pattern =
        std::string_view(summary.name).substr(summary.name.starts_with('/') ? 1 : 0);
    for (const int32_t position : stored.steps[tree.step()]) {
      const StoredNode& node = stored.nodes[position];
      if (node.dtype.empty() || pattern.empty() || !ends_like(pattern, node.path)) continue;
      add_node(tree.sample(), node, volume(node.shape) == 1 ? -1 : place_in(node.shape));
    }
  }

  void add_zone(const mesh::Mesh& step, const mesh::Field& field, size_t zone, bool is_pos) {
    const Sample& sample = step.tree.sample();
    const Shape& core = step.zones[zone].extents(field.location);
    if (field.location == mesh::Location::kElsewhere) {
      for (const mesh::Field::Channel& channel : field.channels) {
        if (channel[zone] != nullptr) add_node(sample, *channel[zone]->node, -1);
      }
      return;
    }
    if (const mesh::ZoneArray* array = field.channels[0][zone];
        !field.is_vector && array->extents == core) {
      // Components that are stored first stay there in a batch of one zone's points.
      const int place = array->item.empty() ? -1 : place_in(array->node->shape);
      if (std::cmp_less(place, array->leading_axes)) return add_node(sample, *array->node, place);
    }
    std::vector<const StoredNode*> nodes;
    nodes.reserve(field.channels.size());
    for (const mesh::Field::Channel& channel : field.channels) {
      nodes.push_back(channel[zone] != nullptr ? channel[zone]->node : nullptr);
    }
    mesh::PointValue value;
    value.admit(field);
    add(nodes, value.dtype, [&](const Dtype& type) {
      Shape shape = value.shape;
      shape.insert(shape.begin(), volume(core));
      const BufferPtr items = allocate<char>(volume(shape, type.bytes));
      mesh::copy_points(step, field, zone, nullptr,
                        {value, items->mutable_data_as<std::byte>(), value.bytes(), is_pos});
      const int place = place_in(shape);
      return ChannelMoments::of(type, std::string_view(*items), shape, place > 0 ? place : -1);
    });
  }

  bool is_named_;
  std::optional<AxisName> axis_;
  std::map<std::vector<const StoredNode*>, ChannelMoments> known_;
};

}  // namespace

std::vector<Summary> summarize_fields(const SampleReader& reader, const arrow::ArrayData& samples,
                                      int64_t row,
                                      const std::optional<std::vector<std::string>>& fields,
                                      const std::optional<AxisName>& axis) {
  const std::optional<Sample> sample = reader.read(*arrow::MakeArray(samples.Copy()), row);
  if (!sample) return {};
  std::vector<FieldSummarizer> each;
  for (const std::string& name : fields ? *fields : usual_fields(*sample)) {
    each.emplace_back(name, fields.has_value(), axis);
  }
  for (size_t step = 0; step < sample->times().size(); ++step) {
    const mesh::Mesh zones(*sample, step);
    for (FieldSummarizer& field : each) field.add_step(zones);
  }
  std::vector<Summary> found;
  for (FieldSummarizer& field : each) {
    if (!field.summary.moments.channels.empty()) found.push_back(std::move(field.summary));
  }
  return found;
}

}  // namespace shardsmith
