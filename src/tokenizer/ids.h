#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace shardsmith::tokenizer {

constexpr uint32_t kNoId = UINT32_MAX;
/// Ids lie below this.
constexpr uint32_t kIdLimit = 1U << 31;

/// A growing list of ids that fast loops may write past the end of.
class Ids {
 public:
  size_t size() const { return size_; }
  std::span<uint32_t> from(size_t start) { return {data_.get() + start, size_ - start}; }
  /// Within what room() made sure of.
  void resize(size_t size) { size_ = size; }
  void end_at(const uint32_t* end) { size_ = end - data_.get(); }

  /// The end of the list, with room for `count` more behind it.
  uint32_t* room(size_t count) {
    if (size_ + count > capacity_) {
      capacity_ = (size_ + count) * 3 / 2;
      auto larger = std::make_unique_for_overwrite<uint32_t[]>(capacity_);
      std::copy_n(data_.get(), size_, larger.get());
      data_ = std::move(larger);
    }
    return data_.get() + size_;
  }

  void push(uint32_t id) {
    *room(1) = id;
    ++size_;
  }
  void append(std::span<const uint32_t> ids) {
    std::ranges::copy(ids, room(ids.size()));
    size_ += ids.size();
  }

 private:
  std::unique_ptr<uint32_t[]> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace shardsmith::tokenizer
