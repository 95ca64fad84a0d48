#pragma once

#include <cstddef>
#include <utility>

namespace shardsmith {

/// Zeroed memory straight from the kernel, in huge pages where it allows them. The first touch of
/// small pages costs more than filling them does. Throws std::bad_alloc.
class Pages {
 public:
  explicit Pages(size_t bytes);
  Pages(Pages&& other) noexcept
      : map_(std::exchange(other.map_, nullptr)), mapped_(other.mapped_), data_(other.data_) {}
  Pages& operator=(Pages&&) = delete;
  ~Pages();

  template <typename T>
  T* as() const {
    return static_cast<T*>(data_);
  }

 private:
  void* map_;
  size_t mapped_;
  void* data_;
};

}  // namespace shardsmith
