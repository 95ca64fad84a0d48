#include "formats/arrow_ipc/row_picker.h"

#include <arrow/type_traits.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <utility>

#include "columns/integer_lists.h"

namespace shardsmith {
namespace {

BufferPtr joined(const std::vector<BufferPtr>& parts) {
  return unwrap(arrow::ConcatenateBuffers(parts));
}

}  // namespace

bool has_plain_layout(const FieldPtr& field) {
  const arrow::DataType& type = *storage_of(field->type());
  const arrow::Type::type id = type.id();
  const bool is_plain = (arrow::is_fixed_width(id) && id != arrow::Type::DICTIONARY) ||
                        arrow::is_base_binary_like(id) || arrow::is_list_like(id) ||
                        id == arrow::Type::STRUCT || id == arrow::Type::NA;
  return is_plain && std::ranges::all_of(type.fields(), has_plain_layout);
}

void RowPicker::skip(const TypePtr& given) {
  const arrow::DataType& type = *storage_of(given);
  ++node_;
  if (type.id() != arrow::Type::NA) buffer_ += type.layout().buffers.size();
  for (const FieldPtr& child : type.fields()) skip(child->type());
}

DataPtr RowPicker::pick(const TypePtr& given, std::span<const RowRange> ranges) {
  const arrow::DataType& type = *storage_of(given);
  const arrow::Type::type id = type.id();
  if (node_ >= layout_.nodes.size()) fail_offsets();
  const auto [length, nulls] = layout_.nodes[node_++];
  int64_t count = 0;
  for (const auto [begin, end] : ranges) {
    if (begin < 0 || begin > end || end > length || length > int64_t{1} << 40) fail_offsets();
    count += end - begin;
  }
  if (id == arrow::Type::NA) return arrow::ArrayData::Make(given, count, {nullptr}, count);
  const io::ByteRange validity = next_buffer();
  DataPtr array =
      arrow::ArrayData::Make(given, count, {nulls == 0 ? nullptr : bits(validity, ranges, count)});

  std::vector<RowRange> inner(ranges.begin(), ranges.end());
  if (id == arrow::Type::BOOL) {
    array->buffers.push_back(bits(next_buffer(), ranges, count));
  } else if (arrow::is_fixed_width(id)) {
    array->buffers.push_back(joined(items(next_buffer(), ranges, type.byte_width())));
  } else if (id == arrow::Type::FIXED_SIZE_LIST) {
    const int64_t size = list_size(type);
    if (length > INT64_MAX / std::max<int64_t>(size, 1)) fail_offsets();
    for (RowRange& range : inner) range = {range.begin * size, range.end * size};
  } else if (id != arrow::Type::STRUCT) {
    array->buffers.push_back(arrow::offset_bit_width(id) == 64 ? offsets<int64_t>(inner, count)
                                                               : offsets<int32_t>(inner, count));
    if (arrow::is_base_binary_like(id))
      array->buffers.push_back(joined(items(next_buffer(), inner, 1)));
  }
  for (const FieldPtr& child : type.fields())
    array->child_data.push_back(pick(child->type(), inner));
  return array;
}

std::vector<int32_t> RowPicker::list_lengths(const arrow::DataType& type) {
  if (node_ >= layout_.nodes.size() || layout_.nodes[node_].first != layout_.rows) fail_offsets();
  const int64_t rows = layout_.rows;
  std::vector<RowRange> all = {{0, rows}};
  const io::ByteRange validity = next_buffer();
  if (buffer_ >= layout_.buffers.size() || rows >= layout_.buffers[buffer_].length) fail_offsets();
  const BufferPtr valid = layout_.nodes[node_].second == 0 ? nullptr : bits(validity, all, rows);
  const BufferPtr ends = type.id() == arrow::Type::LARGE_LIST ? offsets<int64_t>(all, rows)
                                                              : offsets<int32_t>(all, rows);
  const DataPtr lists = arrow::ArrayData::Make(type.GetSharedPtr(), rows, {valid, ends});
  lists->child_data = {arrow::ArrayData::Make(arrow::null(), INT64_MAX, {nullptr})};
  std::vector<int32_t> lengths;
  append_list_lengths({lists.get(), 0, rows}, lengths);
  return lengths;
}

io::ByteRange RowPicker::next_buffer() {
  if (buffer_ >= layout_.buffers.size()) fail_offsets();
  return layout_.buffers[buffer_++];
}

// A small buffer is fetched whole and kept, which saves later reads a round trip.
std::vector<BufferPtr> RowPicker::items(io::ByteRange buffer, std::span<const RowRange> ranges,
                                        int64_t width) const {
  constexpr int64_t kLargestKept = 128 << 10;
  std::vector<io::ByteRange> wanted;
  wanted.reserve(ranges.size());
  for (const auto [begin, end] : ranges) {
    if (width > 0 && end > buffer.length / width) fail_offsets();
    wanted.push_back({begin * width, (end - begin) * width});
  }
  if (buffer.length > kLargestKept || buffer.length == 0 || ranges.empty()) {
    for (io::ByteRange& range : wanted) range.offset += buffer.offset;
    return file_.read(wanted);
  }
  auto whole = kept_.find<io::FileBytes>(buffer.offset);
  if (!whole) {
    whole = std::make_shared<io::FileBytes>(file_.read(buffer.offset, buffer.length));
    kept_.put(buffer.offset, whole, buffer.length + 200);
  }
  return whole->read(wanted);
}

BufferPtr RowPicker::bits(io::ByteRange buffer, std::span<const RowRange> ranges,
                          int64_t count) const {
  std::vector<RowRange> bytes;
  bytes.reserve(ranges.size());
  for (const auto [begin, end] : ranges) bytes.push_back({begin / 8, (end + 7) / 8});
  const std::vector<BufferPtr> parts = items(buffer, bytes, 1);
  BufferPtr result = allocate_bits(count);
  for (int64_t i = 0, done = 0; const auto [begin, end] : ranges) {
    arrow::internal::CopyBitmap(parts[i++]->data(), begin % 8, end - begin, result->mutable_data(),
                                done);
    done += end - begin;
  }
  return result;
}

// Turns ranges of rows into those of their elements.
template <typename Offset>
BufferPtr RowPicker::offsets(std::vector<RowRange>& ranges, int64_t count) {
  std::erase_if(ranges, [](const RowRange& range) { return range.begin == range.end; });
  for (RowRange& range : ranges) ++range.end;
  const std::vector<BufferPtr> parts = items(next_buffer(), ranges, sizeof(Offset));
  BufferPtr result = allocate<Offset>(count + 1);
  auto* out = result->mutable_data_as<Offset>();
  *out = 0;
  int64_t last = 0;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const int64_t first = load<Offset>(*parts[i], 0);
    if (first < last) fail_offsets();
    last = first;
    for (int64_t k = 1; k < ranges[i].end - ranges[i].begin; ++k, ++out) {
      const int64_t next = load<Offset>(*parts[i], k);
      if (next < last) fail_offsets();
      out[1] = static_cast<Offset>(out[0] + (next - std::exchange(last, next)));
    }
    ranges[i] = {first, last};
  }
  return result;
}

}  // namespace shardsmith
