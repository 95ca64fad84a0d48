#pragma once

// Memory straight from the kernel, in huge pages where it allows them. The first touch of small
// pages costs more than filling them does, and lookups in a large table miss the TLB.

#include <cstddef>
#include <memory>

namespace shardsmith {

/// Zeroed. Throws std::bad_alloc.
void* map_pages(size_t bytes);
void unmap_pages(void* pages, size_t bytes) noexcept;

class Pages {
 public:
  explicit Pages(size_t bytes) : data_(map_pages(bytes), Unmap{bytes}) {}

  template <typename T>
  T* as() const {
    return static_cast<T*>(data_.get());
  }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(void* pages) const { unmap_pages(pages, bytes); }
  };
  std::unique_ptr<void, Unmap> data_;
};

/// For containers that may grow large.
template <typename T>
struct PageAllocator {
  using value_type = T;
  static constexpr size_t kLeast = (1 << 20) / sizeof(T);

  PageAllocator() = default;
  template <typename Other>
  PageAllocator(const PageAllocator<Other>& /*other*/) {}
  bool operator==(const PageAllocator&) const = default;

  T* allocate(size_t count) {
    return count < kLeast ? std::allocator<T>().allocate(count)
                          : static_cast<T*>(map_pages(count * sizeof(T)));
  }
  void deallocate(T* values, size_t count) noexcept {
    count < kLeast ? std::allocator<T>().deallocate(values, count)
                   : unmap_pages(values, count * sizeof(T));
  }
};

}  // namespace shardsmith
