#include "load/stages/arrays/normalizer.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/text.h"
#include "formats/numpy/numbers.h"

namespace shardsmith {
namespace {

// The mean is in two parts, so that one which a float cannot hold costs no digits.
template <typename Number>
void normalize_run(const char* items, int64_t count, double mean, double factor, float* out) {
  if constexpr (sizeof(Number) <= 2 || std::is_same_v<Number, float>) {
    const auto high = static_cast<float>(mean);
    const auto low = static_cast<float>(mean - high);
    const auto times = static_cast<float>(factor);
    if (std::isnormal(times)) {
      for (int64_t i = 0; i < count; ++i)
        out[i] = (static_cast<float>(item_at<Number>(items, i)) - high - low) * times;
      return;
    }
  }
  for (int64_t i = 0; i < count; ++i)
    out[i] = static_cast<float>((static_cast<double>(item_at<Number>(items, i)) - mean) * factor);
}

}  // namespace

Normalizer::Normalizer(std::string name, const ColumnStats& stats)
    : name_(std::move(name)), means_(stats.mean), axis_(stats.axis) {
  const bool is_whole = !axis_ && means_.size() == 1;
  if (means_.size() != stats.deviation.size() || (!is_whole && axis_.value_or(0) >= 0)) {
    fail<UsageError>(
        "normalize needs a mean and a deviation for '{}', or lists of one length with the `axis` "
        "of the channels, counted from the end",
        printable(name_));
  }
  for (size_t i = 0; i < means_.size(); ++i) {
    const double deviation = stats.deviation[i];
    if (!std::isfinite(means_[i]) || !std::isfinite(deviation) || deviation < 0) {
      fail<UsageError>("'{}' cannot be normalized by a mean of {} and a deviation of {}",
                       printable(name_), means_[i], deviation);
    }
    factors_.push_back(deviation > 0 ? 1 / deviation : 1);
  }
}

void Normalizer::apply(const Dtype& dtype, const char* items, const Shape& shape, float* out,
                       const Within& within) const {
  if (!is_real_number(dtype))
    fail<UsageError>("'{}' is of {}, which cannot be normalized", printable(name_), dtype.text());
  const int64_t size = volume(shape);
  int64_t inner = size;
  int64_t first = 0;
  int64_t count = 1;
  if (axis_) {
    const int64_t place = std::ssize(shape) + *axis_;
    const Shape whole =
        within.whole.empty() ? shape : Shape(within.whole.begin(), within.whole.end());
    if (place < 0 || whole[place] != std::ssize(means_)) {
      fail<UsageError>("'{}' has the shape {}, and its statistics have {} channels on axis {}",
                       printable(name_), shape_text(whole), means_.size(), *axis_);
    }
    inner = volume(std::span(shape).subspan(place + 1));
    first = within.start.empty() ? 0 : within.start[place];
    count = shape[place];
  }
  visit_number_type(dtype, [&]<typename Number>(Number) {
    for (int64_t at = 0; at < size;) {
      for (int64_t channel = first; channel < first + count; ++channel, at += inner) {
        normalize_run<Number>(items + (at * dtype.bytes), inner, means_[channel], factors_[channel],
                              out + at);
      }
    }
  });
}

std::optional<std::string> classes_warning(const std::string& name, const Dtype& dtype) {
  const std::string lower = ascii_lower(name);
  const auto names_classes = [](std::string_view word) {
    return is_one_of(word, {"label", "labels", "mask", "masks", "seg", "segmentation", "class"});
  };
  if (dtype.kind == 'f' || std::ranges::none_of(runs_of_letters(lower), names_classes)) return {};
  return fmt::format(
      "normalize turns the integers of '{}' into floats. If they are classes, leave that column "
      "out of the statistics.",
      printable(name));
}

}  // namespace shardsmith
