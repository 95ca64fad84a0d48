#include "dataset/arrays/channels.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/units.h"
#include "formats/numpy/numbers.h"

namespace shardsmith {
namespace {

// The channels take turns with `inner` items each.
void add_items(std::vector<Moments>& channels, const Dtype& dtype, std::string_view items,
               int64_t inner) {
  const int64_t count = std::ssize(channels);
  constexpr int64_t kLongRun = 256;
  constexpr int64_t kBandItems = 1 << 17;
  const int64_t size = std::ssize(items) / dtype.bytes;
  if (size == 0) return;
  if (count == 1) inner = size;
  const int64_t turns = size / (count * inner);
  if (inner >= kLongRun && dtype.kind != 'b' && !(dtype.kind == 'f' && dtype.bytes == 2)) {
    const std::string text = dtype.text();
    const int64_t run = inner * dtype.bytes;
    for (int64_t i = 0; i < turns * count; ++i)
      channels[i % count].add(moments_of(text, items.substr(i * run, run)));
    return;
  }
  // Short runs are gathered channel by channel, from a band of turns that stays in the cache.
  const int64_t band = std::max(kBandItems / (count * inner), divide_up(kLongRun, inner));
  std::vector<double> gathered;
  for (int64_t start = 0; start < turns; start += band, heartbeat()) {
    const int64_t some = std::min(band, turns - start);
    gathered.resize(some * inner);
    for (int64_t channel = 0; channel < count; ++channel) {
      visit_number_type(dtype, [&]<typename Number>(Number) {
        double* to = gathered.data();
        for (int64_t turn = start; turn < start + some; ++turn) {
          const int64_t from = ((turn * count) + channel) * inner;
          for (int64_t i = 0; i < inner; ++i)
            *to++ = static_cast<double>(item_at<Number>(items.data(), from + i));
        }
      });
      channels[channel].add(moments_of("<f8", {reinterpret_cast<const char*>(gathered.data()),
                                               gathered.size() * sizeof(double)}));
    }
  }
}

}  // namespace

ChannelMoments ChannelMoments::empty_for(const Shape& shape, int place) {
  if (place < 0) return {std::vector<Moments>(1)};
  if (shape[place] > kMostChannels)
    fail<UsageError>("an axis of channels has at most {}", format_count(kMostChannels));
  return {std::vector<Moments>(shape[place]), place - std::ssize(shape)};
}

ChannelMoments ChannelMoments::of(const Dtype& dtype, std::string_view items, const Shape& shape,
                                  int place) {
  ChannelMoments moments = empty_for(shape, place);
  add_items(moments.channels, dtype, items, volume(std::span(shape).subspan(place + 1)));
  return moments;
}

void ChannelMoments::add(const ChannelMoments& other) {
  if (other.channels.empty()) return;
  if (channels.empty()) {
    *this = other;
    return;
  }
  if (axis != other.axis || channels.size() != other.channels.size()) {
    fail<DataError>(
        "its channels differ from those of an earlier row: {} on axis {}, and {} on axis {}",
        other.channels.size(), other.axis.value_or(0), channels.size(), axis.value_or(0));
  }
  for (size_t i = 0; i < channels.size(); ++i) channels[i].add(other.channels[i]);
}

ColumnStats ChannelMoments::stats() const {
  ColumnStats result{.axis = axis};
  for (const Moments& own : channels.empty() && !axis ? std::vector<Moments>(1) : channels) {
    const auto unless_empty = [&](double value) { return own.count > 0 ? value : std::nan(""); };
    result.count.push_back(own.count);
    result.minimum.push_back(unless_empty(own.minimum));
    result.maximum.push_back(unless_empty(own.maximum));
    result.mean.push_back(unless_empty(own.mean));
    result.deviation.push_back(unless_empty(
        std::sqrt(own.squares / static_cast<double>(std::max<int64_t>(own.count, 1)))));
  }
  return result;
}

}  // namespace shardsmith
