// One path's values over time, whole or at some points.

#include <algorithm>

#include "array/selection.h"
#include "base/text.h"
#include "formats/numpy/dtype.h"
#include "io/read_ahead.h"
#include "simulation/field.h"

namespace shardsmith {
namespace {

bool name_matches(std::string_view pattern, std::string_view name) {
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  name.remove_prefix(star);
  pattern.remove_prefix(star + 1);
  for (size_t next = 0; (next = pattern.find('*')) != std::string_view::npos;) {
    const size_t found = name.find(pattern.substr(0, next));
    if (found == std::string_view::npos) return false;
    name.remove_prefix(found + next);
    pattern.remove_prefix(next + 1);
  }
  return name.ends_with(pattern);
}

// Empty if none does.
std::vector<bool> matching_nodes(const Sample& sample, std::string_view path) {
  const std::vector<StoredNode>& nodes = sample.state().stored.nodes;
  const std::string_view wanted = path.substr(path.starts_with('/') ? 1 : 0);
  std::vector<bool> matches(nodes.size());
  for (const bool exact : {true, false}) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      matches[i] = !nodes[i].dtype.empty() && !wanted.empty() &&
                   (exact ? nodes[i].path == wanted : ends_like(wanted, nodes[i].path));
    }
    if (std::ranges::count(matches, true) > 0) return matches;
  }
  return {};
}

[[noreturn]] void fail_no_field(const Sample& sample, std::string_view path) {
  std::vector<std::string> names = sample.paths();
  for (std::string& name : names) name.erase(0, name.rfind('/') + 1);
  fail<UsageError>("the sample has no field '{}'.{} Its paths are {}.", printable(path),
                   did_you_mean(path, names), quoted_list(sample.paths()));
}

std::vector<const StoredNode*> nodes_in_steps(const Sample& sample, const std::string& path,
                                              const std::vector<bool>& matches,
                                              std::span<const size_t> steps) {
  const StoredSample& stored = sample.state().stored;
  std::vector<const StoredNode*> found(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const int32_t position : stored.steps[steps[i]]) {
      if (!matches[position]) continue;
      if (found[i] != nullptr) fail_ambiguous_name(path, *found[i], stored.nodes[position]);
      found[i] = &stored.nodes[position];
    }
  }
  return found;
}

template <size_t kBytes>
void copy_items(const char* from, std::span<const int64_t> points, char* to) {
  for (const int64_t point : points) {
    std::memcpy(to, from + (point * kBytes), kBytes);
    to += kBytes;
  }
}

std::vector<int64_t> chosen_points(const FieldOptions& options, int64_t count) {
  if (!options.point_slice) return options.points.value_or(std::vector<int64_t>());
  const SliceRange range = range_of(*options.point_slice, count);
  std::vector<int64_t> points(range.count);
  for (int64_t i = 0; i < range.count; ++i) points[i] = range.start + (i * range.step);
  return points;
}

int64_t point_bytes(const StoredNode& node, const PointAxis& axis) {
  return volume(std::span(node.shape).first(axis.axis.value_or(0)), parse_dtype(node.dtype).bytes);
}

// In Fortran order, a last axis of components puts them one after another.
std::vector<std::optional<NodeValue>> joined_components(const Sample& sample,
                                                        std::span<const std::string> paths,
                                                        const FieldOptions& options) {
  std::vector<std::vector<std::optional<NodeValue>>> parts;
  for (const std::string& path : paths) parts.push_back(sample.field(path, options));
  std::vector<std::optional<NodeValue>> values = parts[0];
  for (size_t step = 0; step < values.size(); ++step) {
    std::optional<NodeValue>& value = values[step];
    arrow::BufferVector buffers;
    for (size_t i = 0; value && i < parts.size(); ++i) {
      const std::optional<NodeValue>& part = parts[i][step];
      if (!part || part->dtype != value->dtype || part->shape != value->shape) {
        fail<UsageError>("'{}' and '{}' differ in type or shape, so read each by its name",
                         printable(paths[0]), printable(paths[i]));
      }
      buffers.push_back(part->bytes);
    }
    if (!value) continue;
    value->shape.push_back(std::ssize(parts));
    value->bytes = unwrap(arrow::ConcatenateBuffers(buffers));
  }
  return values;
}

}  // namespace

std::vector<std::string> component_names(std::string_view name,
                                         const std::function<bool(const std::string&)>& exists) {
  using Ending = std::pair<std::string_view, std::string_view>;
  std::vector<std::string> names;
  for (const auto& [joint, letters] :
       {Ending("", "XYZ"), Ending("_", "XYZ"), Ending("_", "xyz"), Ending("_", "")}) {
    for (size_t i = 0; letters.empty() || i < letters.size(); ++i) {
      std::string own = letters.empty() ? fmt::format("{}{}{}", name, joint, i)
                                        : fmt::format("{}{}{}", name, joint, letters[i]);
      if (!exists(own)) break;
      names.push_back(std::move(own));
    }
    if (!names.empty()) break;
  }
  return names;
}

bool ends_like(std::string_view pattern, std::string_view path) {
  const auto last_name = [](std::string_view text) { return text.substr(text.rfind('/') + 1); };
  for (; !pattern.empty(); pattern = cgns::parent_path(pattern), path = cgns::parent_path(path)) {
    if (path.empty() || !name_matches(last_name(pattern), last_name(path))) return false;
  }
  return true;
}

void fail_ambiguous_name(std::string_view name, const StoredNode& one, const StoredNode& other) {
  fail<UsageError>("'{}' could be '{}' or '{}'. Give more of the path.", printable(name),
                   printable(one.path), printable(other.path));
}

void read_fields_ahead(const Sample& sample, std::span<const StoredNode* const> nodes,
                       std::span<const size_t> steps, const std::vector<int64_t>* points) {
  // With a point in every few pages, it is quicker to read them all.
  constexpr int64_t kDenseBytes = 32 << 10;
  const std::vector<std::string>& files = sample.state().stored.files;
  if (files.empty() || !io::capabilities(files[0]).maps) return;
  io::read_ahead(nodes.size(), [&](io::MappedReads& reads) {
    std::vector<BufferPtr> held;
    for (size_t i = 0; i < nodes.size(); i += reads.step()) {
      if (nodes[i] == nullptr || !nodes[i]->is_in_file()) continue;
      const StoredNode& node = *nodes[i];
      const std::string_view bytes(*held.emplace_back(sample.state().bytes_of(node)));
      if (points == nullptr || node.bytes <= kDenseBytes * std::ssize(*points)) {
        reads.add(bytes);
        continue;
      }
      const PointAxis axis = point_axis(sample, node, steps[i % steps.size()]);
      const int64_t width = point_bytes(node, axis);
      for (int64_t at = 0; at < node.bytes; at += width * axis.points) {
        for (const int64_t point : *points) {
          if (point < -axis.points || point >= axis.points) continue;
          reads.add(bytes, at + ((point < 0 ? point + axis.points : point) * width), width);
        }
      }
    }
    reads.wait();
  });
}

PointAxis point_axis(const Sample& sample, const StoredNode& node, size_t step) {
  const Sample::State& state = sample.state();
  for (const int32_t position : state.stored.steps[step]) {
    if (node.shape.size() <= 1) break;
    const StoredNode& zone = state.stored.nodes[position];
    if (!is_one_of(zone.label, {"Zone_t", "ParticleZone_t"}) || zone.dtype.empty() ||
        !node.path.starts_with(zone.path + "/") || (zone.shape.size() > 1 && zone.shape[0] > 1)) {
      continue;
    }
    const auto sizes = cgns::numbers_of(cgns::held_value(zone.dtype, {}, state.bytes_of(zone)));
    for (size_t i = 0; i < std::min<size_t>(sizes.size(), 2); ++i) {
      const auto found = std::ranges::find(node.shape, sizes[i]);
      if (found != node.shape.end()) return {found - node.shape.begin(), *found};
    }
  }
  return {std::nullopt, volume(node.shape)};
}

NodeValue at_points(const Sample& sample, const StoredNode& node, const PointAxis& axis,
                    std::vector<int64_t> points) {
  for (int64_t& point : points) {
    if (point < -axis.points || point >= axis.points) {
      fail<RangeError>("point {} is out of range for the {} of '{}'", point, axis.points,
                       printable(node.path));
    }
    if (point < 0) point += axis.points;
  }
  Shape shape = axis.axis ? node.shape : Shape(1);
  shape[axis.axis.value_or(0)] = std::ssize(points);
  const int64_t item = parse_dtype(node.dtype).bytes;
  const int64_t width = point_bytes(node, axis);
  const BufferPtr bytes = sample.state().bytes_of(node);
  const BufferPtr chosen = allocate<char>(volume(shape, item));
  char* to = chosen->mutable_data_as<char>();
  for (int64_t at = 0; at < node.bytes; at += width * axis.points) {
    const std::string_view items = std::string_view(*bytes).substr(at, width * axis.points);
    if (width == 4) copy_items<4>(items.data(), points, to);
    if (width == 8) copy_items<8>(items.data(), points, to);
    for (size_t i = 0; width != 4 && width != 8 && i < points.size(); ++i) {
      items.copy(to + (i * width), width, points[i] * width);
    }
    to += width * std::ssize(points);
  }
  return {node.dtype, std::move(shape), chosen};
}

std::vector<const StoredNode*> find_field(const Sample& sample, const std::string& path,
                                          std::span<const size_t> steps) {
  const std::vector<bool> matches = matching_nodes(sample, path);
  if (matches.empty()) fail_no_field(sample, path);
  return nodes_in_steps(sample, path, matches, steps);
}

std::vector<std::optional<NodeValue>> Sample::field(const std::string& path,
                                                    const FieldOptions& options) const {
  const std::vector<bool> matches = matching_nodes(*this, path);
  if (matches.empty()) {
    const auto exists = [&](const std::string& name) {
      return !matching_nodes(*this, name).empty();
    };
    const std::vector<std::string> components = component_names(path, exists);
    if (!components.empty()) return joined_components(*this, components, options);
    fail_no_field(*this, path);
  }
  std::vector<size_t> steps(options.times ? options.times->size() : times().size());
  for (size_t i = 0; i < steps.size(); ++i) {
    steps[i] = options.times ? state_->step_of((*options.times)[i]) : i;
  }
  const std::vector<const StoredNode*> nodes = nodes_in_steps(*this, path, matches, steps);
  if (!options.point_slice) {
    read_fields_ahead(*this, nodes, steps, options.points ? &*options.points : nullptr);
  }
  std::vector<std::optional<NodeValue>> values(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    if (nodes[i] == nullptr) continue;
    const StoredNode& node = *nodes[i];
    if (options.points || options.point_slice) {
      const PointAxis axis = point_axis(*this, node, steps[i]);
      std::vector<int64_t> points = chosen_points(options, axis.points);
      if (options.point_slice) read_fields_ahead(*this, {&nodes[i], 1}, {&steps[i], 1}, &points);
      values[i] = at_points(*this, node, axis, std::move(points));
    } else {
      values[i] = {node.dtype, node.shape, state_->bytes_of(node)};
    }
  }
  return values;
}

}  // namespace shardsmith
