#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "simulation/sample_state.h"

namespace shardsmith::mesh {

/// Integers of 4 or 8 bytes, read where they lie.
class Integers {
 public:
  Integers() = default;
  Integers(BufferPtr bytes, bool is_wide)
      : bytes_(std::move(bytes)),
        data_(bytes_->data()),
        size_(bytes_->size() / (is_wide ? 8 : 4)),
        is_wide_(is_wide) {}

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const { return is_wide_ ? at<int64_t>(i) : at<int32_t>(i); }

 private:
  template <typename T>
  T at(int64_t i) const {
    T value;
    std::memcpy(&value, data_ + (i * sizeof(T)), sizeof(T));
    return value;
  }

  BufferPtr bytes_;
  const uint8_t* data_ = nullptr;
  int64_t size_ = 0;
  bool is_wide_ = false;
};

inline std::string_view name_of(const StoredNode& node) {
  return std::string_view(node.path).substr(node.path.rfind('/') + 1);
}

/// Finds the nodes of one step of a sample. A null parent is the root.
class StepTree {
 public:
  StepTree(Sample sample, size_t step);

  const Sample& sample() const { return sample_; }
  size_t step() const { return step_; }

  std::vector<const StoredNode*> children(const StoredNode* parent, std::string_view label) const;
  /// Each gives the first such child, or null.
  const StoredNode* labelled(const StoredNode* parent, std::string_view label) const;
  const StoredNode* named(const StoredNode* parent, std::string_view name) const;

  // Each of these is empty for a null node, or one without a value.

  std::vector<std::string> names(const StoredNode* node) const;
  std::string text(const StoredNode* node) const;
  /// Throws DataError if the value is of another type.
  Integers integers(const StoredNode* node) const;

 private:
  std::span<const StoredNode* const> all_children(const StoredNode* parent) const;

  Sample sample_;
  size_t step_;
  std::unordered_map<std::string_view, std::vector<const StoredNode*>> children_;
};

}  // namespace shardsmith::mesh
