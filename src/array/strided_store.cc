#include <algorithm>
#include <utility>

#include "array/gather.h"
#include "array/store.h"
#include "array/transpose.h"
#include "base/thread_pool.h"
#include "io/read_ahead.h"

namespace shardsmith {
namespace {

class StridedStore : public ArrayStore {
 public:
  StridedStore(Strided items, Attributes attributes, BufferPtr owner, std::string format)
      : items_(std::move(items)),
        attributes_(std::move(attributes)),
        owner_(std::move(owner)),
        format_(std::move(format)) {}

  void read(const Selection& selection, char* out, int threads) const override {
    if (owner_) read_selection_ahead(items_, dtype.bytes, selection);
    copy_selection(items_, dtype.bytes, selection, out, threads);
  }
  void describe(ArrayInfo& info) const override {
    info.format = format_;
    info.stored_bytes = volume(shape, dtype.bytes);
  }
  Attributes attributes() const override { return attributes_; }
  const Strided* in_memory() const override { return &items_; }

 private:
  Strided items_;
  Attributes attributes_;
  BufferPtr owner_;
  std::string format_;
};

}  // namespace

void read_selection_ahead(const ArrayStore::Strided& items, int64_t item_bytes,
                          const Selection& selection) {
  constexpr int64_t kDense = 4 << 10;
  constexpr int64_t kMostRuns = 1 << 18;
  // Axes whose items lie close together make one run. The others count the runs.
  const char* first = items.data;
  int64_t run_bytes = item_bytes;
  Shape counts(selection.axes.size(), 1);
  for (size_t i = 0; i < counts.size(); ++i) {
    const Selection::Axis& axis = selection.axes[i];
    const int64_t extent = (axis.index(axis.count - 1) - axis.index(0)) * items.strides[i];
    first += axis.index(0) * items.strides[i];
    if (extent > kDense * (axis.count - 1)) counts[i] = axis.count;
    if (counts[i] == 1) run_bytes += extent;
  }
  const int64_t runs = volume(counts);
  io::read_ahead(runs <= kMostRuns ? runs : 0, [&](io::MappedReads& reads) {
    for (int64_t run = 0; run < runs; run += static_cast<int64_t>(reads.step())) {
      const Shape position = position_of(run, counts);
      const char* start = first;
      for (size_t i = 0; i < counts.size(); ++i) {
        const Selection::Axis& axis = selection.axes[i];
        start += (axis.index(position[i]) - axis.index(0)) * items.strides[i];
      }
      reads.add({start, static_cast<size_t>(run_bytes)});
    }
  });
}

void copy_selection(const ArrayStore::Strided& items, int64_t item_bytes,
                    const Selection& selection, char* out, int threads) {
  using Axis = Selection::Axis;
  constexpr int64_t kJobBytes = 1 << 20;
  if (copy_transposed(items, item_bytes, selection, out, threads)) return;
  const std::vector<Axis>& axes = selection.axes;
  // Jobs share out the picks, or else the first axis that is long enough, or else the longest.
  const int64_t wanted = divide_up(selection.bytes, kJobBytes);
  auto shared = std::ranges::find_if(axes, [](const Axis& axis) { return !axis.picks.empty(); });
  if (shared == axes.end()) {
    shared = std::ranges::max_element(axes, {}, [&](const Axis& axis) {
      return std::min({axis.count, wanted, int64_t{4} * threads});
    });
  }
  const int64_t count = shared == axes.end() ? 1 : shared->count;
  const int64_t each = divide_up(count, wanted);
  parallel_for(divide_up(count, each), threads, [&](size_t job) {
    const int64_t begin = static_cast<int64_t>(job) * each;
    const int64_t end = std::min(begin + each, count);
    const char* from = items.data;
    char* to = out + selection.offset;
    Nest nest;
    for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
      if (!axis->picks.empty()) continue;
      const int64_t stride = items.strides[axis - axes.begin()];
      const int64_t first = axis == shared ? begin : 0;
      from += axis->index(first) * stride;
      to += axis->to(first);
      nest.add({axis == shared ? end - begin : axis->count, axis->step * stride, axis->stride});
    }
    if (shared == axes.end() || shared->picks.empty()) return nest.copy(from, item_bytes, to);
    const int64_t stride = items.strides[shared - axes.begin()];
    for (int64_t k = begin; k < end; ++k) {
      nest.copy(from + (shared->index(k) * stride), item_bytes, to + shared->to(k));
    }
  });
}

ArrayStorePtr strided_store(ArrayStore::Strided items, Shape shape, Dtype dtype,
                            Attributes attributes, BufferPtr owner, std::string format) {
  auto store = std::make_unique<StridedStore>(std::move(items), std::move(attributes),
                                              std::move(owner), std::move(format));
  store->shape = std::move(shape);
  store->dtype = std::move(dtype);
  return store;
}

}  // namespace shardsmith
