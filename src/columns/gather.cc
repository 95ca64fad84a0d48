#include "columns/gather.h"

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type_traits.h>
#include <arrow/util/binary_view_util.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <limits>
#include <unordered_set>
#include <utility>

#include "base/heartbeat.h"
#include "columns/conform.h"

namespace shardsmith {
namespace {

using arrow::ArrayData;
using arrow::Type;
using Runs = std::span<const Run>;

int64_t total_length(Runs runs) {
  int64_t total = 0;
  for (const Run& run : runs) total += run.length;
  return total;
}

template <typename Offset>
Offset fitting(int64_t offset) {
  if (offset > std::numeric_limits<Offset>::max()) throw DoesNotFit();
  return static_cast<Offset>(offset);
}

// Calls visit(array, row, position in the result) for each row, with a null array for null runs.
template <typename Visit>
void for_each_row(Runs runs, Visit visit) {
  int64_t position = 0;
  for (const Run& run : runs) {
    for (int64_t i = 0; i < run.length; ++i) visit(run.array, run.start + i, position++);
  }
}

// Buffer 0 is the validity bitmap, whose absence means all ones. Buffer 1 holds booleans.
BufferPtr gather_bits(Runs runs, int64_t length, int buffer) {
  BufferPtr result = allocate_bits(length);
  uint8_t* const bits = result->mutable_data();
  int64_t position = 0;
  for (const auto& [array, start, count] : runs) {
    if (array != nullptr && !array->buffers[buffer]) {
      arrow::bit_util::SetBitsTo(bits, position, count, true);
    } else if (array != nullptr) {
      const uint8_t* const from = array->buffers[buffer]->data();
      if (count == 1) {
        arrow::bit_util::SetBitTo(bits, position,
                                  arrow::bit_util::GetBit(from, array->offset + start));
      } else {
        arrow::internal::CopyBitmap(from, array->offset + start, count, bits, position);
      }
    }
    position += count;
  }
  return result;
}

void gather_validity(Runs runs, ArrayData& result) {
  const auto may_be_null = [](const Run& run) { return !run.array || run.array->buffers[0]; };
  if (std::ranges::none_of(runs, may_be_null)) return;
  BufferPtr bits = gather_bits(runs, result.length, 0);
  result.null_count = result.length - arrow::internal::CountSetBits(bits->data(), 0, result.length);
  if (result.null_count > 0) result.buffers[0] = std::move(bits);
}

// With nothing else in the loop, many of the cache misses of scattered rows overlap.
void prefetch_values(Runs runs, int64_t width) {
  for (const auto& [array, start, count] : runs) {
    if (array != nullptr && array->buffers[1]) {
      __builtin_prefetch(array->buffers[1]->data() + ((array->offset + start) * width), 0, 2);
    }
  }
}

// Copies bytes, with heartbeats, since they may be many and may have to come from a disk.
class Copier {
 public:
  void copy(uint8_t* to, const uint8_t* from, int64_t bytes) {
    for (; bytes > left_; heartbeat()) {
      std::memcpy(to, from, left_);
      to += left_;
      from += left_;
      bytes -= std::exchange(left_, kBytesPerHeartbeat);
    }
    std::copy_n(from, bytes, to);
    left_ -= bytes;
  }

 private:
  static constexpr int64_t kBytesPerHeartbeat = 64 << 20;
  int64_t left_ = kBytesPerHeartbeat;
};

// kWidth is the value's width where that is common enough to deserve an inlined copy, else zero.
template <int64_t kWidth>
void copy_values(Runs runs, int64_t width, uint8_t* to) {
  prefetch_values(runs, width);
  for (Copier copier; const auto& [array, start, count] : runs) {
    if (array == nullptr) {
      std::memset(to, 0, count * width);
    } else if (count * width > 0) {
      const uint8_t* const from = array->buffers[1]->data() + ((array->offset + start) * width);
      if (kWidth > 0 && count == 1) {
        std::memcpy(to, from, kWidth);
      } else {
        copier.copy(to, from, count * width);
      }
    }
    to += count * width;
  }
}

BufferPtr gather_values(Runs runs, int64_t length, int64_t width) {
  BufferPtr result = allocate<uint8_t>(length * width);
  if (width == 8) {
    copy_values<8>(runs, width, result->mutable_data());
  } else if (width == 4) {
    copy_values<4>(runs, width, result->mutable_data());
  } else {
    copy_values<0>(runs, width, result->mutable_data());
  }
  return result;
}

// Writes the result's offsets, and returns what they cover: bytes of each array's own data, or, if
// `of_lists`, rows of its child.
template <typename Offset>
std::vector<Run> gather_offsets(Runs runs, bool of_lists, ArrayData& result) {
  result.buffers.push_back(allocate<Offset>(result.length + 1));
  Offset* to = result.buffers[1]->mutable_data_as<Offset>();
  *to++ = 0;
  std::vector<Run> contents;
  contents.reserve(runs.size());
  prefetch_values(runs, sizeof(Offset));
  int64_t total = 0;
  for (const auto& [array, start, count] : runs) {
    if (array == nullptr || count == 0) {
      to = std::fill_n(to, count, static_cast<Offset>(total));
      continue;
    }
    const arrow::Buffer& offsets = *array->buffers[1];
    const int64_t at = array->offset + start;
    const int64_t begin = load<Offset>(offsets, at);
    const int64_t end = load<Offset>(offsets, at + count);
    const ArrayData* const holder = of_lists ? array->child_data[0].get() : array;
    int64_t limit = holder->length;
    if (!of_lists) limit = array->buffers[2] ? array->buffers[2]->size() : 0;
    if (begin < 0 || end < begin || end > limit) fail_offsets();
    fitting<Offset>(total + (end - begin));
    for (int64_t i = 1, previous = begin; i <= count; ++i) {
      const int64_t offset = load<Offset>(offsets, at + i);
      if (offset < previous || offset > end) fail_offsets();
      *to++ = static_cast<Offset>(total + (offset - begin));
      previous = offset;
    }
    append_run(contents, {holder, begin, end - begin});
    total += end - begin;
  }
  return contents;
}

template <typename Offset>
void gather_binary(Runs runs, ArrayData& result) {
  const std::vector<Run> contents = gather_offsets<Offset>(runs, false, result);
  result.buffers.push_back(allocate<uint8_t>(total_length(contents)));
  uint8_t* to = result.buffers[2]->mutable_data();
  for (Copier copier; const Run& run : contents) {
    copier.copy(to, run.array->buffers[2]->data() + run.start, run.length);
    to += run.length;
  }
}

void gather_views(Runs runs, ArrayData& result) {
  std::vector<std::string_view> values(result.length, "");
  const auto is_inline = [](std::string_view value) {
    return value.size() <= arrow::BinaryViewType::kInlineSize;
  };
  int64_t total = 0;
  for_each_row(runs, [&](const ArrayData* array, int64_t row, int64_t position) {
    if (array != nullptr && is_valid(*array, row)) values[position] = bytes_at(*array, row);
    if (!is_inline(values[position])) total += std::ssize(values[position]);
  });
  result.buffers.push_back(allocate<arrow::BinaryViewType::c_type>(result.length));
  result.buffers.push_back(allocate<char>(fitting<int32_t>(total)));
  auto* view = result.buffers[1]->mutable_data_as<arrow::BinaryViewType::c_type>();
  char* const data = result.buffers[2]->mutable_data_as<char>();
  size_t offset = 0;
  for (const std::string_view value : values) {
    *view++ = arrow::util::ToBinaryView(value, 0, static_cast<int32_t>(offset));
    if (!is_inline(value)) offset += value.copy(data + offset, value.size());
  }
}

template <typename Offset>
std::vector<Run> gather_list_views(Runs runs, ArrayData& result) {
  result.buffers.push_back(allocate<Offset>(result.length));
  result.buffers.push_back(allocate<Offset>(result.length));
  std::vector<Run> contents;
  int64_t total = 0;
  for_each_row(runs, [&](const ArrayData* array, int64_t row, int64_t position) {
    const Run elements = array && is_valid(*array, row) ? elements_at(*array, row) : Run{};
    result.buffers[1]->mutable_data_as<Offset>()[position] = static_cast<Offset>(total);
    result.buffers[2]->mutable_data_as<Offset>()[position] = static_cast<Offset>(elements.length);
    total = fitting<Offset>(total + elements.length);
    append_run(contents, elements);
  });
  return contents;
}

// The same rows of one child, which has `scale` rows for each of its parent's.
std::vector<Run> child_runs(Runs runs, int child, int64_t scale) {
  std::vector<Run> result;
  result.reserve(runs.size());
  for (const auto& [array, start, count] : runs) {
    if (array == nullptr) {
      append_run(result, {nullptr, 0, count * scale});
    } else {
      append_run(result,
                 {array->child_data[child].get(), (array->offset + start) * scale, count * scale});
    }
  }
  return result;
}

void gather_fields(const arrow::DataType& type, Runs runs, ArrayData& result) {
  for (int i = 0; i < type.num_fields(); ++i) {
    result.child_data.push_back(gather(type.field(i)->type(), child_runs(runs, i, 1)));
  }
}

void gather_union(const arrow::UnionType& type, Runs runs, ArrayData& result) {
  const bool dense = type.mode() == arrow::UnionMode::DENSE;
  result.buffers.push_back(allocate<int8_t>(result.length));
  if (dense) result.buffers.push_back(allocate<int32_t>(result.length));
  std::vector<std::vector<Run>> members(type.num_fields());
  std::vector<int64_t> lengths(type.num_fields());
  for_each_row(runs, [&](const ArrayData* array, int64_t row, int64_t position) {
    const Run value = array != nullptr ? follow(*array, row) : Run{nullptr, 0, 1};
    const auto code = array != nullptr ? load<uint8_t>(*array->buffers[1], array->offset + row)
                                       : static_cast<uint8_t>(type.type_codes().at(0));
    result.buffers[1]->mutable_data()[position] = code;
    if (!dense) return;
    const int member = type.child_ids()[code];
    result.buffers[2]->mutable_data_as<int32_t>()[position] = fitting<int32_t>(lengths[member]++);
    append_run(members[member], value);
  });
  if (!dense) gather_fields(type, runs, result);
  for (int i = 0; dense && i < type.num_fields(); ++i) {
    result.child_data.push_back(gather(type.field(i)->type(), members[i]));
  }
}

void gather_run_ends(const arrow::RunEndEncodedType& type, Runs runs, ArrayData& result) {
  const int64_t width = type.run_end_type()->byte_width();
  if (width < 8 && result.length >> ((8 * width) - 1) != 0) throw DoesNotFit();
  std::vector<Run> values;
  std::vector<int64_t> ends;
  for_each_row(runs, [&](const ArrayData* array, int64_t row, int64_t position) {
    const Run value = array != nullptr ? follow(*array, row) : Run{nullptr, 0, 1};
    if (values.empty() || values.back().array != value.array ||
        values.back().start != value.start) {
      values.push_back(value);
      ends.emplace_back();
    }
    ends.back() = position + 1;
  });
  BufferPtr narrow = allocate<uint8_t>(std::ssize(ends) * width);
  for (int64_t i = 0; i < std::ssize(ends); ++i) {
    std::memcpy(narrow->mutable_data() + (i * width), &ends[i], width);
  }
  result.child_data = {ArrayData::Make(type.run_end_type(), std::ssize(ends), {nullptr, narrow}, 0),
                       gather(type.value_type(), values)};
}

void gather_dictionary(const arrow::DictionaryType& type, Runs runs, ArrayData& result) {
  std::unordered_set<const ArrayData*> compared;
  bool shared = true;
  for (const Run& run : runs) {
    if (run.array == nullptr || run.array->dictionary == result.dictionary) continue;
    if (!result.dictionary) result.dictionary = run.array->dictionary;
    // Comparing dictionaries costs their size, which only an order is worth.
    if (shared && compared.insert(run.array->dictionary.get()).second) {
      shared =
          run.array->dictionary == result.dictionary ||
          (type.ordered() &&
           arrow::MakeArray(run.array->dictionary)->Equals(arrow::MakeArray(result.dictionary)));
    }
  }
  if (!shared && type.ordered()) throw DoesNotFit();
  if (!shared) {
    std::vector<Run> values;
    for_each_row(runs, [&](const ArrayData* array, int64_t row, int64_t) {
      append_run(values, array != nullptr ? follow(*array, row) : Run{nullptr, 0, 1});
    });
    result = *encode_dictionary(gather(type.value_type(), values), result.type);
    return;
  }
  if (!result.dictionary) result.dictionary = gather(type.value_type(), {});
  result.buffers.push_back(gather_values(runs, result.length, type.byte_width()));
  for (int64_t row = 0; row < result.length; ++row) follow(result, row);
}

std::vector<Run> gather_list(const arrow::DataType& type, Runs runs, ArrayData& result) {
  switch (type.id()) {
    case Type::FIXED_SIZE_LIST:
      return child_runs(runs, 0, list_size(type));
    case Type::LARGE_LIST:
      return gather_offsets<int64_t>(runs, true, result);
    case Type::LIST_VIEW:
      return gather_list_views<int32_t>(runs, result);
    case Type::LARGE_LIST_VIEW:
      return gather_list_views<int64_t>(runs, result);
    default:
      return gather_offsets<int32_t>(runs, true, result);
  }
}

}  // namespace

DataPtr gather(const TypePtr& type, std::span<const Run> runs) {
  const arrow::DataType& layout = *storage_of(type);
  const Type::type id = layout.id();
  auto result = std::make_shared<ArrayData>(type, total_length(runs), 0);
  result->buffers.reserve(3);
  result->buffers.emplace_back();
  if (id != Type::NA && id != Type::RUN_END_ENCODED && !arrow::is_union(id)) {
    gather_validity(runs, *result);
  }

  if (id == Type::NA) {
    result->null_count = result->length;
  } else if (id == Type::BOOL) {
    result->buffers.push_back(gather_bits(runs, result->length, 1));
  } else if (id == Type::DICTIONARY) {
    gather_dictionary(static_cast<const arrow::DictionaryType&>(layout), runs, *result);
  } else if (arrow::is_fixed_width(id)) {
    result->buffers.push_back(gather_values(runs, result->length, layout.byte_width()));
  } else if (arrow::is_binary_like(id)) {
    gather_binary<int32_t>(runs, *result);
  } else if (arrow::is_large_binary_like(id)) {
    gather_binary<int64_t>(runs, *result);
  } else if (arrow::is_binary_view_like(id)) {
    gather_views(runs, *result);
  } else if (is_list(layout)) {
    result->child_data = {gather(layout.field(0)->type(), gather_list(layout, runs, *result))};
  } else if (id == Type::STRUCT) {
    gather_fields(layout, runs, *result);
  } else if (arrow::is_union(id)) {
    gather_union(static_cast<const arrow::UnionType&>(layout), runs, *result);
  } else if (id == Type::RUN_END_ENCODED) {
    gather_run_ends(static_cast<const arrow::RunEndEncodedType&>(layout), runs, *result);
  } else {
    fail<DataError>("columns of type {} are not supported", type->ToString());
  }
  return result;
}

std::vector<DataPtr> gather_chunks(const TypePtr& type, std::span<const Run> runs) {
  std::vector<DataPtr> chunks;
  in_halves(runs, [&](Runs part) { chunks.push_back(gather(type, part)); });
  return chunks;
}

}  // namespace shardsmith
