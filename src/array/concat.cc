#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "array/converted.h"
#include "array/scaling.h"
#include "array/selection_parts.h"
#include "array/store.h"
#include "array/title.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace shardsmith {
namespace {

class JoinedStore : public ArrayStore {
 public:
  JoinedStore(std::vector<Array> parts, size_t axis, Attributes attributes, Dims dims)
      : parts_(std::move(parts)),
        axis_(axis),
        attributes_(std::move(attributes)),
        dims_(std::move(dims)) {
    shape = parts_[0].shape();
    dtype = parts_[0].store().dtype;
    chunks = parts_[0].chunks();
    for (const Array& part : parts_) {
      starts_.push_back(volume(Shape{starts_.back() + part.shape()[axis_]}));
      if (part.chunks().empty()) chunks.clear();
    }
    shape[axis_] = starts_.back();
  }

  void read(const Selection& selection, char* out, int threads) const override {
    const Selection::Axis& axis = selection.axes[axis_];
    std::vector<IndexSpan> spans;
    for (int64_t k = 0; k < axis.count; k += spans.back().count) {
      const int64_t part = std::ranges::upper_bound(starts_, axis.index(k)) - starts_.begin() - 1;
      spans.push_back({part, k, axis.count_below(starts_[part + 1]) - k});
    }
    if (spans.size() == 1) return read_part(selection, spans[0], out, threads);
    parallel_for(spans.size(), {threads, Threads::kWhenSlow},
                 [&](size_t i) { read_part(selection, spans[i], out, threads); });
  }

  void describe(ArrayInfo& info) const override {
    for (const Array& part : parts_) {
      ArrayInfo own;
      part.store().describe(own);
      info.stored_bytes += own.stored_bytes;
      if (&part != parts_.data()) continue;
      info.name = own.name;
      info.compression = own.compression;
    }
    info.format = "concat";
  }
  Attributes attributes() const override { return attributes_; }
  Dims dims() const override { return dims_; }

 private:
  void read_part(const Selection& selection, IndexSpan span, char* out, int threads) const {
    Selection own = part_of(selection, axis_, span.first, span.first + span.count);
    own.axes[axis_].start -= starts_[span.cell];
    for (Selection::Pick& pick : own.axes[axis_].picks) pick.index -= starts_[span.cell];
    const ArrayStore& part = parts_[span.cell].store();
    try {
      part.read(own, out, threads);
    } catch (const DataError& error) {
      fail<DataError>("array {}, {}: {}", span.cell, printable(part.path, 1000), error.what());
    }
  }

  std::vector<Array> parts_;
  size_t axis_;
  /// Where each part starts along the axis, and where the last ends.
  Shape starts_ = {0};
  Attributes attributes_;
  Dims dims_;
};

// Whether decoding gives float32 or float64 depends on how each file happened to be packed.
std::vector<Array> with_one_width(std::vector<Array> parts) {
  const auto is_wide = [](const Array& part) { return part.dtype() == "<f8"; };
  if (std::ranges::none_of(parts, is_wide) || std::ranges::none_of(parts, is_converted))
    return parts;
  for (Array& part : parts) {
    if (part.dtype() == "<f4") part = as_float64(part);
  }
  return parts;
}

// What the parts have in common. It throws UsageError where they cannot be joined.
class Joining {
 public:
  explicit Joining(const std::vector<Array>& parts)
      : parts_(with_one_width(parts)), attributes_(parts.size()), dims_(parts.size()) {
    if (parts.empty()) throw UsageError("there are no arrays to join");
    parallel_for(parts.size(), {16, Threads::kBlockingIo}, [&](size_t i) {
      attributes_[i] = parts[i].attributes();
      dims_[i] = parts[i].dims();
    });
    for (size_t i = 0; i < parts.size(); ++i) add_dims(i);
  }

  int axis_named(const std::string& dim) const {
    if (names_.empty()) {
      fail<UsageError>("{} has no names for its axes, so give the axis by its number",
                       title_of(parts_[0]));
    }
    if (dim.empty() || std::ranges::count(names_, dim) != 1) {
      fail<UsageError>("'{}' does not name one axis of {}.{} Its axes are {}.", printable(dim),
                       title_of(parts_[0]), did_you_mean(dim, names_), quoted_list(names_));
    }
    return static_cast<int>(std::ranges::find(names_, dim) - names_.begin());
  }

  Array along(int given) const {
    const Array& first = parts_[0];
    const int64_t rank = std::ssize(first.shape());
    if (given < -rank || given >= rank)
      fail<UsageError>("{} has {} axes, so it has no axis {}", title_of(first), rank, given);
    const size_t axis = given < 0 ? given + rank : given;
    Attributes common = common_attributes();
    for (size_t i = 1; i < parts_.size(); ++i) check_items(i, axis);
    std::string path = first.store().path;
    if (!path.empty() && parts_.size() > 1)
      path += fmt::format(" (and {} more)", parts_.size() - 1);
    return make_array(std::make_unique<JoinedStore>(parts_, axis, std::move(common), names_), path);
  }

 private:
  [[noreturn]] void refuse(size_t one, size_t other, std::string_view cause) const {
    fail<UsageError>("arrays {} and {} ({} and {}) cannot be joined: they differ in {}", one, other,
                     title_of(parts_[one]), title_of(parts_[other]), cause);
  }

  void add_dims(size_t i) {
    if (parts_[i].shape().size() != parts_[0].shape().size()) refuse_shape(i);
    if (names_.empty()) {
      names_ = dims_[i];
      first_named_ = i;
    }
    for (size_t axis = 0; axis < dims_[i].size(); ++axis) {
      const std::string& name = dims_[i][axis];
      if (names_[axis].empty()) names_[axis] = name;
      if (name.empty() || name == names_[axis]) continue;
      refuse(first_named_, i,
             fmt::format("their axes, ({}) and ({})", quoted_list(names_), quoted_list(dims_[i])));
    }
  }

  [[noreturn]] void refuse_shape(size_t i) const {
    refuse(0, i,
           fmt::format("shape, {} and {}", shape_text(parts_[0].shape()),
                       shape_text(parts_[i].shape())));
  }

  void check_items(size_t i, size_t axis) const {
    Shape shape = parts_[i].shape();
    shape[axis] = parts_[0].shape()[axis];
    if (shape != parts_[0].shape()) refuse_shape(i);
    if (parts_[i].dtype() == parts_[0].dtype()) return;
    const bool only_in_order = parts_[i].dtype().substr(1) == parts_[0].dtype().substr(1);
    refuse(0, i,
           fmt::format("dtype, {} and {}{}", printable(parts_[0].dtype()),
                       printable(parts_[i].dtype()),
                       only_in_order ? ". decode=True gives them one byte order." : ""));
  }

  // Those on which no two parts disagree.
  Attributes common_attributes() const {
    if (const auto conflict = find_conflict(attributes_))
      refuse(conflict->one, conflict->other, conflict->cause);
    Attributes common;
    std::set<std::string> disputed;
    for (const Attributes& own : attributes_) {
      for (const auto& [name, value] : own) {
        if (common.try_emplace(name, value).first->second != value) disputed.insert(name);
      }
    }
    for (const std::string& name : disputed) {
      if (!gives_meaning(name)) common.erase(name);
    }
    return common;
  }

  std::vector<Array> parts_;
  std::vector<Attributes> attributes_;
  std::vector<Dims> dims_;
  Dims names_;
  size_t first_named_ = 0;
};

}  // namespace

Array concat_arrays(const std::vector<Array>& arrays, int axis) {
  return Joining(arrays).along(axis);
}

Array concat_arrays(const std::vector<Array>& arrays, const std::string& dim) {
  const Joining joining(arrays);
  return joining.along(joining.axis_named(dim));
}

}  // namespace shardsmith
