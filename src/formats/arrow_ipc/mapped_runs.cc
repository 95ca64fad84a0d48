#include "formats/arrow_ipc/mapped_runs.h"

#include <arrow/type_traits.h>

#include <utility>

namespace shardsmith {
namespace {

std::string_view buffer_of(const arrow::ArrayData& array, size_t number) {
  const bool is_there = number < array.buffers.size() && array.buffers[number];
  return is_there ? std::string_view(*array.buffers[number]) : "";
}

// Adds the bytes that a run's offsets point to, or the runs of its children to `inner`.
void follow_offsets(const Run& run, io::MappedReads& reads, std::vector<Run>& inner) {
  const auto& [array, start, length] = run;
  const arrow::DataType& type = *storage_of(array->type);
  const int64_t last = start + length - 1;
  if (arrow::is_base_binary_like(type.id())) {
    const bool is_large = arrow::is_large_binary_like(type.id());
    const auto offset = [&](int64_t row) -> int64_t {
      const int64_t at = run.array->offset + row;
      const arrow::Buffer& offsets = *run.array->buffers[1];
      return std::max<int64_t>(is_large ? load<int64_t>(offsets, at) : load<int32_t>(offsets, at),
                               0);
    };
    reads.add(buffer_of(*array, 2), offset(start), offset(last + 1) - offset(start));
  } else if (arrow::is_binary_view_like(type.id()) || arrow::is_list_view(type.id())) {
    for (int64_t row = start; row <= last; ++row) {
      if (!is_valid(*array, row)) continue;
      is_list(type) ? inner.push_back(elements_at(*array, row)) : reads.add(bytes_at(*array, row));
    }
  } else if (is_list(type)) {
    const Run first = elements_at(*array, start);
    const Run end = elements_at(*array, last);
    inner.push_back({first.array, first.start, end.start + end.length - first.start});
  } else if (type.id() == arrow::Type::STRUCT) {
    for (const DataPtr& child : array->child_data) {
      inner.push_back({child.get(), array->offset + start, length});
    }
  }
}

}  // namespace

void add_own_buffers(const Run& run, io::MappedReads& reads) {
  const auto add_bits = [&](size_t buffer, int64_t width, int64_t count) {
    const int64_t first = (run.array->offset + run.start) * width;
    reads.add(buffer_of(*run.array, buffer), first / 8, ((first % 8) + (count * width) + 7) / 8);
  };
  const arrow::DataType& type = *storage_of(run.array->type);
  if (!buffer_of(*run.array, 0).empty()) add_bits(0, 1, run.length);
  if (arrow::is_fixed_width(type.id())) add_bits(1, type.bit_width(), run.length);
  if (arrow::is_binary_view_like(type.id())) add_bits(1, 128, run.length);
  if (const int width = arrow::offset_bit_width(type.id()); width > 0) {
    add_bits(1, width, run.length + 1);
  }
}

void add_runs(std::vector<Run> runs, io::MappedReads& reads) {
  while (true) {
    std::erase_if(runs, [](const Run& run) { return run.array == nullptr || run.length <= 0; });
    if (runs.empty()) return;
    for (const Run& run : runs) add_own_buffers(run, reads);
    reads.wait();
    for (const Run& run : std::exchange(runs, {})) follow_offsets(run, reads, runs);
  }
}

void add_offsets_ends(const arrow::ArrayData& array, io::MappedReads& reads) {
  const int64_t width = arrow::offset_bit_width(storage_of(array.type)->id()) / 8;
  if (width > 0 && array.length > 0 && array.length < INT64_MAX / 8) {
    reads.add(buffer_of(array, 1), 0, width);
    reads.add(buffer_of(array, 1), array.length * width, width);
  }
  for (const DataPtr& child : array.child_data) add_offsets_ends(*child, reads);
}

}  // namespace shardsmith
