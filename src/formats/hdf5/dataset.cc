#include "formats/hdf5/dataset.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/fail.h"
#include "base/json_text.h"
#include "formats/hdf5/metadata/attributes.h"
#include "formats/hdf5/metadata/pipeline.h"
#include "formats/hdf5/netcdf.h"

namespace shardsmith::hdf5 {

Attributes read_attributes(const Object& object) {
  Attributes attributes;
  for (const Attribute& attribute : attributes_of(object)) {
    if (const auto texts = attribute.texts()) {
      attributes.emplace(as_utf8(attribute.name), pack_attribute(*texts));
    } else if (const auto typed = attribute.typed()) {
      attributes.emplace(as_utf8(attribute.name), pack_attribute(*typed));
    }
  }
  drop_netcdf_attributes(attributes);
  return attributes;
}

Dataset::Dataset(Object dataset, Items items) : object(std::move(dataset)) {
  Datatype type = read_datatype(object.get(Message::kDatatype));
  if (items == Items::kAsBytes) type = {Datatype::kOpaque, {.type = {'V', type.item.bytes()}}};
  const Dataspace space = read_dataspace(object.get(Message::kDataspace));
  const Layout layout = read_layout(object.get(Message::kLayout));
  if (const auto pipeline = object.find(Message::kFilters)) filters = read_pipeline(*pipeline);
  if (!type.problem.empty()) throw DataError(type.problem);
  if (space.is_null) throw DataError("it has a null dataspace, and so no shape");
  shape = space.shape;
  rank_ = shape.size();
  const bool is_chunked = layout.kind == Layout::kChunked;
  expect(!is_chunked || (rank_ > 0 && layout.chunk.size() == rank_ + 1 &&
                         layout.chunk.back() == type.item.bytes()));
  if (!type.is_exact || object.has(Message::kExternalFiles) ||
      (is_chunked && !std::ranges::all_of(filters, &Filter::is_known))) {
    library_ = std::make_unique<LibraryDataset>(object, type, shape, filters);
    type = library_->type;
  }
  dtype = type.dtype();
  element_bytes_ = type.item.bytes();
  shape.insert(shape.end(), type.item.shape.begin(), type.item.shape.end());
  if (is_chunked) {
    chunks = shape;
    std::copy_n(layout.chunk.begin(), rank_, chunks.begin());
  }
  cells = is_chunked ? chunks : slab(library_ ? 1 << 20 : 16 << 10);
  if (layout.kind == Layout::kVirtual) {
    use_fill(read_fill(object).value);
    if (library_ && fill.find_first_not_of('\0') != std::string::npos)
      throw DataError("it is virtual, with a fill value of a type that NumPy lacks");
    access = Access::kVirtual;
  } else if (library_) {
    access = Access::kLibrary;
  } else if (is_chunked) {
    use_chunks(layout, space);
  } else {
    use_values(layout);
  }
}

void Dataset::use_values(const Layout& layout) {
  const uint64_t bytes = volume(shape, dtype.bytes);
  access = Access::kInMemory;
  if (layout.kind == Layout::kCompact) {
    values = Cursor(layout.values).take(bytes);
  } else if (layout.address == kUndefined || bytes == 0) {
    const Fill found = read_fill(object);
    use_fill(found.is_never_written ? "" : found.value);
  } else {
    expect(layout.bytes.value_or(bytes) >= bytes);
    address_ = layout.address;
    const File& file = *object.file();
    file.range(address_, bytes);
    if (file.bytes().mapped()) values = file.at(address_, bytes).rest();
    if (!file.bytes().mapped()) access = Access::kSlabs;
  }
}

void Dataset::use_chunks(const Layout& layout, const Dataspace& space) {
  if (volume(layout.chunk) > UINT32_MAX && !filters.empty())
    throw DataError("it is damaged, or has compressed chunks of 4 GiB or more");
  use_fill(read_fill(object).value);
  filters_edge_chunks_ = layout.filters_edge_chunks;
  index_ = ChunkIndex::open(*object.file(), layout, space, !filters.empty());
}

void Dataset::use_fill(std::string_view value) {
  access = Access::kChunks;
  expect(value.empty() || std::ssize(value) == element_bytes_);
  fill = value;
  fill.resize(value.empty() ? dtype.bytes : element_bytes_);
}

Shape Dataset::slab(int64_t bytes) const {
  Shape extents = shape;
  for (int64_t& extent : extents) extent = std::max<int64_t>(extent, 1);
  for (size_t axis = 0; axis < rank_; ++axis) {
    const int64_t row_bytes = volume(std::span(extents).subspan(axis + 1), dtype.bytes);
    extents[axis] = std::clamp<int64_t>(bytes / row_bytes, 1, extents[axis]);
  }
  return extents;
}

Shape Dataset::origin_of(Shape position) const {
  std::ranges::transform(position, cells, position.begin(), std::multiplies());
  return position;
}

int64_t Dataset::stored_bytes() const {
  if (library_) return library_->stored_bytes();
  if (access == Access::kInMemory || access == Access::kSlabs) return volume(shape, dtype.bytes);
  return index_ ? static_cast<int64_t>(index_->stored_bytes()) : 0;
}

std::optional<ChunkPlace> Dataset::place_of(const Shape& position) const {
  const auto extent_within = [&](size_t axis) {
    return std::min(cells[axis], shape[axis] - (position[axis] * cells[axis]));
  };
  if (access == Access::kSlabs) {
    ChunkPlace slab{address_ + (number_of(origin_of(position), shape) * dtype.bytes),
                    static_cast<uint64_t>(dtype.bytes)};
    for (size_t axis = 0; axis < shape.size(); ++axis) slab.bytes *= extent_within(axis);
    return slab;
  }
  auto place = index_ ? index_->find(std::span(position).first(rank_)) : std::nullopt;
  for (size_t axis = 0; place && !filters_edge_chunks_ && axis < rank_; ++axis) {
    if (extent_within(axis) < cells[axis]) place->skipped_filters = UINT32_MAX;
  }
  return place;
}

StoredChunk Dataset::chunk_at(const ChunkPlace& place) const {
  return {object.file()->at(place.address, place.bytes).rest(), place.skipped_filters};
}

void Dataset::read_cell(const Shape& position, char* out) const {
  library_->read_box(origin_of(position), cells, out);
}

uint64_t Dataset::address_of_all() const {
  if (!index_ || !filters.empty() ||
      !std::equal(chunks.begin() + 1, chunks.end(), shape.begin() + 1))
    return address_;
  const uint64_t chunk_bytes = volume(chunks, dtype.bytes);
  uint64_t first = kUndefined;
  for (Shape position(shape.size()); position[0] * chunks[0] < shape[0]; ++position[0]) {
    const std::optional<ChunkPlace> place = place_of(position);
    if (!place || place->bytes != chunk_bytes) return kUndefined;
    if (position[0] == 0) first = place->address;
    if (place->address != first + (position[0] * chunk_bytes)) return kUndefined;
  }
  return first;
}

BufferPtr Dataset::read_all() const {
  if (access == Access::kVirtual) throw DataError("its values lie in other HDF5 datasets");
  const File& file = *object.file();
  const int64_t size = volume(shape, dtype.bytes);
  if (const uint64_t address = address_of_all(); address != kUndefined)
    return file.bytes().read(file.range(address, size).offset, size);
  // No codec gains this much, so more is damage, or values that were never written.
  constexpr uint64_t kMostGain = 1 << 16;
  if (std::max(size, volume(cells, dtype.bytes)) / kMostGain > file.size())
    throw DataError("an array is far larger than its file");
  BufferPtr all = allocate<char>(size);
  char* const out = all->mutable_data_as<char>();
  if (size == 0) return all;
  if (access == Access::kInMemory) values.copy(out, size);
  if (access == Access::kLibrary) library_->read_box({}, shape, out);
  if (access == Access::kChunks) gather_chunks(out);
  return all;
}

void Dataset::gather_chunks(char* out) const {
  const auto repeat_fill = [&](int64_t start, int64_t bytes) {
    for (int64_t at = start; at < start + bytes; ++at) out[at] = fill[at % fill.size()];
  };
  if (!index_) return repeat_fill(0, volume(shape, dtype.bytes));
  const auto scratch = Scratch::borrow();
  std::array<ScratchBuffer, 2> rooms;
  const Shape grid = grid_of(shape, chunks);
  const Shape to = strides_of(shape, dtype.bytes);
  const Shape from = strides_of(chunks, dtype.bytes);
  const int64_t chunk_bytes = volume(chunks, dtype.bytes);
  const size_t last = shape.size() - 1;
  Shape cell(shape.size());
  Shape extents(shape.size());
  Shape row(last);
  do {
    const Shape origin = origin_of(cell);
    for (size_t axis = 0; axis <= last; ++axis)
      extents[axis] = std::min(chunks[axis], shape[axis] - origin[axis]);
    const std::optional<ChunkPlace> place = place_of(cell);
    const std::string_view items =
        place ? undo_all(chunk_at(*place), filters, chunk_bytes, *scratch, rooms) : "";
    const int64_t run = extents[last] * dtype.bytes;
    do {
      int64_t source = 0;
      int64_t target = origin[last] * dtype.bytes;
      for (size_t axis = 0; axis < last; ++axis) {
        source += row[axis] * from[axis];
        target += (origin[axis] + row[axis]) * to[axis];
      }
      if (place) std::memcpy(out + target, &items[source], run);
      if (!place) repeat_fill(target, run);
    } while (next_position(row, std::span(extents).first(last)));
  } while (next_position(cell, grid));
}

}  // namespace shardsmith::hdf5
