#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "formats/parquet/bytes.h"
#include "formats/parquet/unpack.h"

namespace shardsmith::pages {

/// Parquet's hybrid of repeats and bit-packed groups, which holds levels and dictionary indices.
/// Skipping costs one step a run, not one a value. Throws DataError when the data runs out.
class RleDecoder {
 public:
  RleDecoder() = default;
  RleDecoder(std::string_view bytes, int width) : rest_(bytes), width_(width) {
    if (width > 32) fail_page();
  }

  /// Zeros without end: the levels of a column that has none.
  static RleDecoder zeros() {
    RleDecoder decoder;
    decoder.left_ = INT64_MAX;
    return decoder;
  }

  struct Repeat {
    uint32_t value;
    int64_t count;
  };

  /// The next value, and how often at least it comes.
  Repeat peek() {
    while (left_ == 0) start_run();
    return packed_ ? Repeat{unpack(position_), 1} : Repeat{value_, left_};
  }

  void skip(int64_t count) {
    while (count > left_) {
      count -= left_;
      start_run();
    }
    left_ -= count;
    position_ += count;
  }

  /// Fills `out` with the next values.
  void read(std::span<uint32_t> out) {
    while (!out.empty()) {
      while (left_ == 0) start_run();
      const int64_t now = std::min(std::ssize(out), left_);
      packed_ ? unpack_into(out.first(now))
              : static_cast<void>(std::fill_n(out.begin(), now, value_));
      skip(now);
      out = out.subspan(now);
    }
  }

 private:
  void unpack_into(std::span<uint32_t> out) const {
    int64_t done = 0;
    for (; done < std::ssize(out) && (position_ + done) % 8 != 0; ++done) {
      out[done] = unpack(position_ + done);
    }
    const int64_t offset = (position_ + done) / 8 * width_;
    const int64_t room = (std::ssize(groups_) - offset - 8) / std::max<int64_t>(width_, 1);
    if (const int64_t groups = std::min((std::ssize(out) - done) / 8, room); groups > 0) {
      unpack_groups(groups_.data() + offset, width_, groups, &out[done]);
      done += 8 * groups;
    }
    for (; done < std::ssize(out); ++done) out[done] = unpack(position_ + done);
  }

  uint32_t unpack(int64_t position) const {
    const uint64_t bit = position * width_;
    uint64_t word = 0;
    if ((bit / 8) + sizeof word <= groups_.size()) {
      std::memcpy(&word, groups_.data() + (bit / 8), sizeof word);
    } else {
      groups_.copy(reinterpret_cast<char*>(&word), sizeof word, bit / 8);
    }
    return static_cast<uint32_t>((word >> (bit % 8)) & ((uint64_t{1} << width_) - 1));
  }

  void start_run() {
    const uint64_t header = take_varint(rest_);
    if (header > UINT32_MAX) fail_page();
    packed_ = (header & 1) != 0;
    left_ = static_cast<int64_t>(header >> 1);
    position_ = 0;
    if (packed_) {
      // Some writers leave out the padding of the last group.
      groups_ = rest_;
      const auto bytes = std::ssize(take_bytes(rest_, std::min(left_ * width_, std::ssize(rest_))));
      left_ = width_ == 0 ? 8 * left_ : 8 * bytes / width_;
    } else {
      value_ = 0;
      take_bytes(rest_, (width_ + 7) / 8).copy(reinterpret_cast<char*>(&value_), sizeof value_);
    }
  }

  std::string_view rest_;
  int64_t width_ = 0;
  bool packed_ = false;
  /// From the run's first group to the end of the data.
  std::string_view groups_;
  uint32_t value_ = 0;
  int64_t position_ = 0;
  int64_t left_ = 0;
};

}  // namespace shardsmith::pages
