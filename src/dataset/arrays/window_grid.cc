#include "dataset/arrays/window_grid.h"

#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/shape.h"
#include "base/text.h"
#include "base/units.h"
#include "dataset/arrays/axes.h"

namespace shardsmith {

std::vector<WindowAxis> WindowGrid::axes_of(const WindowOptions& options) {
  if (!is_one_of(options.remainder, {"", "drop", "overlap"}))
    fail<UsageError>("remainder is 'drop' or 'overlap', not '{}'", printable(options.remainder));
  for (const auto& [axis, size, stride] : options.axes) {
    if ((size < 1 && size != -1) || stride < 1)
      fail<UsageError>("the size and the stride on axis {} must be positive", axis_text(axis));
  }
  return options.axes.empty() ? std::vector<WindowAxis>{{int64_t{0}}} : options.axes;
}

WindowGrid::WindowGrid(const WindowOptions& options, std::vector<int64_t> lengths,
                       Warnings& warnings)
    : axes_(axes_of(options)),
      overlaps_at_end_(options.remainder == "overlap"),
      lengths_(std::move(lengths)) {
  constexpr int64_t kMostWindows = int64_t{1} << 60;
  std::vector<int64_t> starts = {0};
  for (auto length = lengths_.begin(); length != lengths_.end();) {
    __int128_t count = 1;
    for (const WindowAxis& axis : axes_)
      count = std::min<__int128_t>(count * count_on(axis, *length++), kMostWindows);
    if (starts.back() + count >= kMostWindows) throw UsageError("there are too many windows");
    starts.push_back(starts.back() + static_cast<int64_t>(count));
  }
  index_ = RowIndex(std::move(starts));
  check_coverage(options, warnings);
}

int64_t WindowGrid::count_on(const WindowAxis& axis, int64_t length) const {
  if (axis.size < 0) return 1;
  const int64_t room = length - axis.size;
  if (room < 0) return 0;
  return 1 + (overlaps_at_end_ ? divide_up(room, axis.stride) : room / axis.stride);
}

void WindowGrid::check_coverage(const WindowOptions& options, Warnings& warnings) const {
  for (size_t k = 0; k < axes_.size() && !options.axes.empty(); ++k) {
    const auto& [axis, wanted, stride] = axes_[k];
    int64_t short_ones = 0;
    int64_t longest = 0;
    int64_t left_over = 0;
    for (size_t at = k; at < lengths_.size(); at += axes_.size()) {
      short_ones += int{lengths_[at] < wanted};
      longest = std::max(longest, lengths_[at]);
      left_over = std::max(left_over, (lengths_[at] - wanted) % stride);
    }
    if (short_ones > 0 && longest < wanted) {
      fail<UsageError>("a window of {} does not fit axis {}, whose length is {}{}", wanted,
                       axis_text(axis), index_.parts() > 1 ? "at most " : "", longest);
    }
    if (short_ones > 0) {
      warnings.add(fmt::format(
          "{} of {} are shorter than {} on axis {}, and give no window", format_count(short_ones),
          format_count(std::ssize(lengths_) / std::ssize(axes_), "row"), wanted, axis_text(axis)));
    }
    // A longer stride leaves gaps by design.
    if (left_over > 0 && wanted > 0 && stride <= wanted && options.remainder.empty()) {
      warnings.add(fmt::format(
          "no window covers the last {} of axis {}. remainder=\"overlap\" adds one that ends "
          "there, and remainder=\"drop\" leaves them out without this warning.",
          format_count(left_over, "place"), axis_text(axis)));
    }
  }
}

WindowGrid::Window WindowGrid::operator[](int64_t row) const {
  const size_t source = index_.find(row);
  Window window{static_cast<int64_t>(source), Shape(axes_.size())};
  int64_t number = row - index_.start(source);
  for (size_t k = axes_.size(); k-- > 0;) {
    const int64_t length = lengths_[(source * axes_.size()) + k];
    const int64_t count = count_on(axes_[k], length);
    if (axes_[k].size > 0)
      window.origin[k] = std::min((number % count) * axes_[k].stride, length - axes_[k].size);
    number /= count;
  }
  return window;
}

std::string WindowGrid::fingerprint() const {
  Hasher hasher;
  for (const auto& [axis, wanted, stride] : axes_)
    hasher.add_item(fmt::format("{} {} {}", axis_text(axis), wanted, stride));
  hasher.add_number(size());
  hasher.add_item(bytes_of(std::span(lengths_)));
  return hasher.hex();
}

}  // namespace shardsmith
