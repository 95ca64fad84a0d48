#include "array/converted.h"

#include <algorithm>
#include <utility>

#include "array/selection_parts.h"
#include "base/thread_pool.h"
#include "formats/scratch.h"

namespace shardsmith {
namespace {

class ConvertingStore : public ArrayStore {
 public:
  ConvertingStore(const Array& source, Attributes attributes, Conversion conversion)
      : source_(source.shared_store()),
        attributes_(std::move(attributes)),
        conversion_(std::move(conversion)) {
    shape = source_->shape;
    chunks = source_->chunks;
    holder = source_->holder;
    is_linked = source_->is_linked;
  }

  // A large selection is halved between chunks, which bounds the memory for its stored items.
  void read(const Selection& selection, char* out, int threads) const override {
    constexpr int64_t kPieceBytes = 32 << 20;
    if (!conversion_) return source_->read(selection, out, threads);
    for (size_t i = 0; i < shape.size() && selection.bytes > kPieceBytes; ++i) {
      const Selection::Axis& axis = selection.axes[i];
      const int64_t cell = chunks.empty() ? 1 : chunks[i];
      const int64_t half = axis.count_below(axis.index(axis.count / 2) / cell * cell);
      if (half == 0) continue;
      read(part_of(selection, i, 0, half), out, threads);
      return read(part_of(selection, i, half, axis.count), out, threads);
    }
    read_piece(selection, out, threads);
  }

  void describe(ArrayInfo& info) const override { source_->describe(info); }
  Attributes attributes() const override { return attributes_; }
  Dims dims() const override { return source_->dims(); }

 private:
  void read_piece(const Selection& selection, char* out, int threads) const {
    constexpr int64_t kJobItems = 1 << 17;
    const int64_t stored_bytes = source_->dtype.bytes;
    const int64_t count = selection.bytes / dtype.bytes;
    const auto scratch = Scratch::borrow();
    const bool is_direct = lies_together(selection, dtype.bytes);
    char* const to =
        is_direct ? out + selection.offset : (*scratch).filtered.get(selection.bytes).data();
    char* const from =
        stored_bytes == dtype.bytes ? to : (*scratch).block.get(count * stored_bytes).data();
    source_->read(packed_together(selection, stored_bytes), from, threads);
    parallel_for(divide_up(count, kJobItems), {threads, Threads::kWhenSlow}, [&](size_t job) {
      const int64_t first = static_cast<int64_t>(job) * kJobItems;
      conversion_(from + (first * stored_bytes), std::min(kJobItems, count - first),
                  to + (first * dtype.bytes));
    });
    if (!is_direct) spread_out(to, selection, dtype.bytes, out, threads);
  }

  std::shared_ptr<const ArrayStore> source_;
  Attributes attributes_;
  Conversion conversion_;
};

}  // namespace

bool is_converted(const Array& array) {
  return dynamic_cast<const ConvertingStore*>(&array.store()) != nullptr;
}

Array converted(const Array& source, Dtype dtype, Attributes attributes, Conversion conversion) {
  auto store =
      std::make_unique<ConvertingStore>(source, std::move(attributes), std::move(conversion));
  store->dtype = std::move(dtype);
  return make_array(std::move(store), source.store().path);
}

}  // namespace shardsmith
