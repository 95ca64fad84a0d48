#include "dataset/arrays/boxes.h"

#include <algorithm>

#include "formats/numpy/byte_order.h"
#include "io/storage.h"

namespace shardsmith {
namespace {

Box hull_of(Box hull, const Box& other) {
  for (size_t axis = 0; axis < hull.shape.size(); ++axis) {
    const int64_t end =
        std::max(hull.start[axis] + hull.shape[axis], other.start[axis] + other.shape[axis]);
    hull.start[axis] = std::min(hull.start[axis], other.start[axis]);
    hull.shape[axis] = end - hull.start[axis];
  }
  return hull;
}

struct SharedRead {
  std::span<ArrayBox* const> members;
  Box hull;
};

// A box joins the one before if that adds no more to the hull than its own items.
std::vector<SharedRead> plan_shared_reads(std::span<ArrayBox* const> boxes) {
  std::vector<SharedRead> reads;
  for (size_t first = 0, end = 0; first < boxes.size(); first = end) {
    const ArrayStore& store = boxes[first]->array.store();
    Box hull = boxes[first]->box;
    for (end = first + 1; end < boxes.size() && &boxes[end]->array.store() == &store; ++end) {
      Box larger = hull_of(hull, boxes[end]->box);
      if (volume(larger.shape) - volume(hull.shape) > volume(boxes[end]->box.shape)) break;
      hull = std::move(larger);
    }
    if (end - first > 1 && store.in_memory() == nullptr && volume(hull.shape) > 0)
      reads.push_back({boxes.subspan(first, end - first), std::move(hull)});
  }
  return reads;
}

}  // namespace

ArrayBox ArrayBox::whole(Array array) {
  Box box{Shape(array.shape().size()), array.shape()};
  return {std::move(array), std::move(box)};
}

void ArrayBox::read(const Box& part, std::span<char> out, int threads) const {
  Box within = box;
  for (size_t axis = 0; axis < part.shape.size(); ++axis) {
    within.start[axis + int{drops_first}] += part.start[axis];
    within.shape[axis + int{drops_first}] = part.shape[axis];
  }
  array.store().read_key(box_key(within.start, within.shape), out, threads);
  if (has_big_endian_part(dtype()))
    to_native_order(dtype(), out.data(), volume(within.shape), out.data());
}

std::vector<BufferPtr> share_reads(std::span<ArrayBox* const> boxes, int threads) {
  const std::vector<SharedRead> reads = plan_shared_reads(boxes);
  std::vector<BufferPtr> copies(reads.size());
  if (reads.empty()) return copies;
  parallel_for(reads.size(), threads_for(boxes[0]->array, threads), [&](size_t i) {
    const auto& [members, hull] = reads[i];
    const ArrayBox whole{members[0]->array, hull};
    copies[i] = allocate<char>(volume(hull.shape, whole.dtype().bytes));
    whole.read({}, copies[i]->mutable_span_as<char>(), thread_count(threads));
    const Array copy =
        Array::from_memory(copies[i]->data(), {hull.shape, native_dtype(whole.dtype()).text()});
    for (ArrayBox* const member : members) {
      member->array = copy;
      std::ranges::transform(member->box.start, hull.start, member->box.start.begin(),
                             std::minus());
    }
  });
  return copies;
}

Box cell_at(int64_t number, const Shape& shape, const Shape& cell) {
  Box box{position_of(number, grid_of(shape, cell)), cell};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    box.start[axis] *= cell[axis];
    box.shape[axis] = std::min(cell[axis], shape[axis] - box.start[axis]);
  }
  return box;
}

Shape scan_cell(const ArrayStore& array) {
  constexpr int64_t kLeastBytes = 4 << 20;
  constexpr int64_t kMostBytes = 128 << 20;
  Shape cell = array.chunks.empty() ? Shape(array.shape.size(), 1) : array.chunks;
  const auto extent = [&](size_t axis) { return std::max<int64_t>(array.shape[axis], 1); };
  const auto bytes = [&] { return volume(cell, array.dtype.bytes); };
  for (size_t axis = 0; axis < cell.size(); ++axis) cell[axis] = std::min(cell[axis], extent(axis));
  for (size_t axis = cell.size(); axis-- > 0 && bytes() > 0;) {
    cell[axis] = std::min(cell[axis] * std::max<int64_t>(kLeastBytes / bytes(), 1), extent(axis));
  }
  for (int64_t& side : cell) {
    while (side > 1 && bytes() > kMostBytes) side = divide_up(side, 2);
  }
  return cell;
}

Threads threads_for(const Array& array, int threads) {
  const io::Capabilities& storage = io::capabilities(array.store().path);
  return storage.is_remote ? Threads(storage.requests_in_flight, Threads::kBlockingIo)
                           : Threads(threads);
}

}  // namespace shardsmith
