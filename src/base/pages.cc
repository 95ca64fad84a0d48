#include "base/pages.h"

#include <sys/mman.h>

#include <memory>
#include <new>

namespace shardsmith {

Pages::Pages(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  const size_t rounded = (bytes + kHugePage - 1) / kHugePage * kHugePage;
  size_t room = mapped_ = rounded + kHugePage;
  data_ = map_ = mmap(nullptr, mapped_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (map_ == MAP_FAILED) throw std::bad_alloc();
  madvise(std::align(kHugePage, rounded, data_, room), rounded, MADV_HUGEPAGE);
}

Pages::~Pages() {
  if (map_ != nullptr) munmap(map_, mapped_);
}

}  // namespace shardsmith
