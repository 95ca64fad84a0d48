#include "columns/builders.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <functional>
#include <span>

#include "columns/gather.h"

namespace shardsmith {

DataPtr Validity::finish(TypePtr type, std::vector<BufferPtr> buffers,
                         std::vector<DataPtr> children) {
  buffers.insert(buffers.begin(), nulls_ > 0 ? take_bits() : nullptr);
  return arrow::ArrayData::Make(std::move(type), length_, std::move(buffers), std::move(children),
                                nulls_);
}

BufferPtr ListColumn::take_offsets(const arrow::DataType& type) {
  if (arrow::offset_bit_width(type.id()) == 64) {
    return arrow::Buffer::FromVector(std::move(offsets_));
  }
  if (offsets_.back() > INT32_MAX) throw DoesNotFit();
  BufferPtr narrow = allocate<int32_t>(std::ssize(offsets_));
  std::ranges::transform(offsets_, narrow->mutable_data_as<int32_t>(),
                         [](int64_t offset) { return static_cast<int32_t>(offset); });
  return narrow;
}

DataPtr ListColumn::finish(TypePtr list_type, DataPtr elements) {
  std::vector<BufferPtr> buffers;
  if (arrow::is_list_view(list_type->id())) {
    ListColumn sizes;
    sizes.offsets_.resize(offsets_.size());
    std::ranges::transform(std::span(offsets_).subspan(1), offsets_, sizes.offsets_.begin(),
                           std::minus());
    buffers = {take_offsets(*list_type), sizes.take_offsets(*list_type)};
  } else if (list_type->id() != arrow::Type::FIXED_SIZE_LIST) {
    buffers = {take_offsets(*list_type)};
  }
  return validity_.finish(std::move(list_type), std::move(buffers), {std::move(elements)});
}

DataPtr ListColumn::finish(TypePtr binary_type, BufferPtr bytes) {
  BufferPtr offsets = take_offsets(*binary_type);
  return validity_.finish(std::move(binary_type), {std::move(offsets), std::move(bytes)});
}

}  // namespace shardsmith
