#include "base/pages.h"

#include <sys/mman.h>

#include <cstdint>
#include <new>

namespace shardsmith {
namespace {

constexpr size_t kHugePage = 2 << 20;

size_t rounded(size_t bytes) { return (bytes + kHugePage - 1) / kHugePage * kHugePage; }

}  // namespace

void* map_pages(size_t bytes) {
  const size_t size = rounded(bytes);
  void* const map =
      mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (map == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<uintptr_t>(map);
  const size_t before = rounded(address) - address;
  char* const pages = static_cast<char*>(map) + before;
  if (before > 0) munmap(map, before);
  munmap(pages + size, kHugePage - before);
  madvise(pages, size, MADV_HUGEPAGE);
  return pages;
}

void unmap_pages(void* pages, size_t bytes) noexcept { munmap(pages, rounded(bytes)); }

}  // namespace shardsmith
