// The kernel clears fresh pages, which takes longer than filling them with a slice. So results come
// from an allocator that wraps NumPy's own and keeps the last few that were freed. They are
// ordinary arrays, which own their data. NumPy calls an allocator with the GIL held.

#include "result_memory.h"

#include <sys/mman.h>

#include <array>

#include "bindings.h"
#include "numpy_api.h"

namespace shardsmith::python {
namespace {

// malloc reuses smaller blocks by itself.
constexpr size_t kLeastKeptBytes = 4 << 20;
constexpr size_t kMostIdleBytes = 128 << 20;

class IdleResults {
 public:
  void* take(size_t bytes) {
    for (size_t i = count_; i-- > 0;) {
      if (blocks_[i].bytes == bytes) return remove(i).start;
    }
    return numpy.malloc(numpy.ctx, bytes);
  }

  void give_back(void* start, size_t bytes) {
    if (bytes < kLeastKeptBytes || bytes > kMostIdleBytes)
      return numpy.free(numpy.ctx, start, bytes);
    while (bytes_ + bytes > kMostIdleBytes) {
      const Block oldest = remove(0);
      numpy.free(numpy.ctx, oldest.start, oldest.bytes);
    }
    // The kernel may take these pages back if it runs short. Whole huge pages stay whole.
    constexpr size_t kHugePage = 2 << 20;
    const size_t before = -reinterpret_cast<uintptr_t>(start) % kHugePage;
    madvise(static_cast<char*>(start) + before, (bytes - before) / kHugePage * kHugePage,
            MADV_FREE);
    blocks_[count_++] = {start, bytes};
    bytes_ += bytes;
  }

  PyDataMemAllocator numpy{};

 private:
  struct Block {
    void* start;
    size_t bytes;
  };

  Block remove(size_t index) {
    const Block block = blocks_[index];
    std::shift_left(blocks_.begin() + index, blocks_.begin() + count_--, 1);
    bytes_ -= block.bytes;
    return block;
  }

  /// The oldest comes first.
  std::array<Block, kMostIdleBytes / kLeastKeptBytes> blocks_{};
  size_t count_ = 0;
  size_t bytes_ = 0;
};

// It lives for ever, since arrays may be freed until the process ends.
PyObject* result_allocator() {
  constexpr const char* kCapsule = "mem_handler";
  static IdleResults idle;
  static PyDataMem_Handler handler{"shardsmith_results", 1, {}};
  static PyObject* capsule = nullptr;
  if (capsule != nullptr) return capsule;
  handler.allocator = idle.numpy =
      static_cast<PyDataMem_Handler*>(PyCapsule_GetPointer(PyDataMem_DefaultHandler, kCapsule))
          ->allocator;
  handler.allocator.malloc = [](void*, size_t bytes) { return idle.take(bytes); };
  handler.allocator.free = [](void*, void* start, size_t bytes) { idle.give_back(start, bytes); };
  capsule = own(PyCapsule_New(&handler, kCapsule, nullptr)).release().ptr();
  return capsule;
}

}  // namespace

nb::object empty_result(const Shape& shape, nb::handle dtype) {
  need_numpy();
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(dtype.ptr(), &descr) == 0) throw nb::python_error();
  const nb::object held = nb::steal(reinterpret_cast<PyObject*>(descr));
  const auto make = [&] {
    held.inc_ref();
    return own(PyArray_Empty(static_cast<int>(shape.size()), shape.data(), descr, 0));
  };
  auto bytes = static_cast<size_t>(PyDataType_ELSIZE(descr));
  for (const int64_t extent : shape) bytes *= extent;
  // An allocator that the program has chosen is respected.
  if (bytes < kLeastKeptBytes || !own(PyDataMem_GetHandler()).is(PyDataMem_DefaultHandler))
    return make();
  struct Scope {
    ~Scope() { Py_XDECREF(PyDataMem_SetHandler(PyDataMem_DefaultHandler)); }
  };
  own(PyDataMem_SetHandler(result_allocator()));
  const Scope scope;
  return make();
}

std::span<std::byte> bytes_of_result(nb::handle array) {
  need_numpy();
  auto* const values = reinterpret_cast<PyArrayObject*>(array.ptr());
  if (PyArray_Check(array.ptr()) == 0 ||
      PyArray_CHKFLAGS(values, NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_WRITEABLE) == 0) {
    throw UsageError("out must be a writable NumPy array");
  }
  return {static_cast<std::byte*>(PyArray_DATA(values)),
          static_cast<size_t>(PyArray_NBYTES(values))};
}

}  // namespace shardsmith::python
