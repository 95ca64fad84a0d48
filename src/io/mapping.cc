// Memory maps.

#include <arrow/buffer.h>
#include <sys/mman.h>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

#include "io/file.h"
#include "io/system_error.h"

namespace shardsmith::io {
namespace {

class Mapping : public arrow::Buffer {
 public:
  Mapping(void* start, int64_t bytes, bool is_writable = false)
      : Buffer(static_cast<uint8_t*>(start), bytes), start_(start) {
    is_mutable_ = is_writable;
    ASAN_POISON_MEMORY_REGION(data() + size(), rest_of_page());
  }
  ~Mapping() override {
    ASAN_UNPOISON_MEMORY_REGION(data() + size(), rest_of_page());
    munmap(start_, size());
  }

 private:
  // It can be read without a fault, so only a sanitizer that is told of it sees an overrun.
  int64_t rest_of_page() const { return -size() & 4095; }

  void* start_;
};

}  // namespace

std::shared_ptr<arrow::Buffer> map_descriptor(const Descriptor& descriptor, int64_t size,
                                              const std::string& path) {
  if (size == 0) return std::make_shared<arrow::Buffer>(std::string_view(""));
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor.get(), 0);
  if (start == MAP_FAILED) fail_system("map", path);
  return std::make_shared<Mapping>(start, size);
}

std::shared_ptr<arrow::Buffer> reserve_memory(int64_t bytes) {
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  return std::make_shared<Mapping>(start, bytes, true);
}

}  // namespace shardsmith::io
