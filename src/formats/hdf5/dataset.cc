#include "formats/hdf5/dataset.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "formats/hdf5/names.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/sources.h"
#include "formats/hdf5/types.h"
#include "io/file.h"

namespace shardsmith::hdf5 {
namespace {

std::vector<Filter> read_filters(hid_t properties) {
  std::vector<Filter> filters;
  for (int i = 0; i < checked(H5Pget_nfilters(properties)); ++i) {
    std::vector<unsigned> parameters(32);
    size_t count = parameters.size();
    std::array<char, 128> name{};
    const int id = checked(H5Pget_filter2(properties, i, nullptr, &count, parameters.data(),
                                          name.size() - 1, name.data(), nullptr));
    parameters.resize(std::min(count, parameters.size()));
    filters.push_back({id, filter_name(id, name.data()), std::move(parameters)});
  }
  return filters;
}

std::string_view undo_all(const StoredChunk& stored, std::span<const Filter> filters, int64_t size,
                          Scratch& scratch, std::span<ScratchBuffer, 2> rooms) {
  std::string_view bytes = stored.bytes;
  size_t spare = 1;
  for (size_t i = filters.size(); i-- > 0;) {
    if ((stored.skipped_filters >> i & 1) != 0) continue;
    if (filters[i].id == Filter::kBlosc2) throw DataError("it needs the HDF5 filter Blosc2");
    const std::span<char> room = rooms[spare].get(room_to_undo(i, size));
    bytes = undo(filters[i], bytes, room, scratch);
    if (bytes.data() == room.data()) spare = 1 - spare;
  }
  if (std::ssize(bytes) != size) throw DataError("a chunk is damaged: it has the wrong size");
  return bytes;
}

}  // namespace

bool is_hdf5(std::string_view contents) {
  for (size_t at = 0; at < contents.size(); at = std::max<size_t>(512, 2 * at)) {
    if (contents.substr(at).starts_with("\x89HDF\r\n\x1A\n")) return true;
  }
  return false;
}

std::vector<std::string> dataset_names(const std::string& path, std::string_view contents) {
  const Lock lock;
  return list_arrays(open_file(path, contents));
}

struct Dataset::Open {
  Id file;
  Id dataset;
  ItemType type;
  Sources sources;
};

Dataset::Dataset(const std::string& path, BufferPtr contents,
                 const std::optional<std::string>& given)
    : path_(path), contents_(std::move(contents)) {
  const Lock lock;
  auto open = std::make_unique<Open>(open_file(path, std::string_view(*contents_)));
  open->dataset = open_dataset(open->file, given, name);
  stored_name_ =
      text_from([&](char* text, size_t size) { return H5Iget_name(open->dataset, text, size); });
  is_linked = file_name(open->dataset) != file_name(open->file);
  if (is_linked && is_in_memory(open->file))
    fail<DataError>("it links to another file, {}", kNeedsLocalFile);
  if (!is_in_memory(open->file)) holder = file_name(open->dataset);
  if (is_linked) contents_ = io::map_file(holder);
  describe(*open);
  attributes = read_attributes(open->dataset);
  if (std::optional<Padding> found = padding_of(open->dataset, open->type)) {
    padded_shape = std::move(found->shape);
    padding = std::move(found->fill);
  }
  if (access == Access::kLibrary || (access == Access::kChunks && !tree_) || is_linked)
    open_ = std::move(open);
}

Dataset::Dataset(Id dataset, BufferPtr contents) : contents_(std::move(contents)) {
  const Lock lock;
  auto open = std::make_unique<Open>(Id(), std::move(dataset));
  describe(*open);
  if (access == Access::kLibrary || (access == Access::kChunks && !tree_)) open_ = std::move(open);
}

Dataset::~Dataset() = default;

void Dataset::describe(Open& open) {
  open.type = read_type(Id(H5Dget_type(open.dataset)));
  dtype = open.type.item.type;
  shape = shape_of(Id(H5Dget_space(open.dataset)));
  rank_ = shape.size();
  shape.insert(shape.end(), open.type.item.shape.begin(), open.type.item.shape.end());
  read_storage(open);
  if (access != Access::kLibrary) return;
  check_filters();
  open.sources = Sources(open.dataset);
}

void Dataset::read_storage(Open& open) {
  const Id properties(H5Dget_create_plist(open.dataset));
  filters = read_filters(properties);
  const H5D_layout_t layout = H5Pget_layout(properties);
  const std::string_view file(*contents_);
  if (layout == H5D_CONTIGUOUS && !open.type.converted && H5Pget_external_count(properties) == 0) {
    const haddr_t offset = H5Dget_offset(open.dataset);
    // The offset of values that were never written is not always marked as undefined.
    if (offset == HADDR_UNDEF || H5Dget_storage_size(open.dataset) == 0) return;
    const auto bytes = static_cast<size_t>(volume(shape, dtype.bytes));
    if (offset > file.size() || bytes > file.size() - offset) throw DataError("it is cut off");
    values = file.substr(offset, bytes);
    access = Access::kContiguous;
  }
  if (layout != H5D_CHUNKED) return;
  std::vector<hsize_t> extents(rank_);
  if (H5Pget_chunk(properties, static_cast<int>(rank_), extents.data()) != std::ssize(extents)) {
    throw DataError("its chunks do not have its rank");
  }
  chunks = shape;
  std::ranges::copy(extents, chunks.begin());
  const int64_t chunk_bytes = volume(chunks, dtype.bytes);
  if (chunk_bytes == 0 || chunk_bytes > UINT32_MAX)
    throw DataError("its chunks have an impossible size");
  unsigned options = 0;
  checked(H5Pget_chunk_opts(properties, &options));
  if (open.type.converted || options != 0 || !std::ranges::all_of(filters, &Filter::is_known))
    return;

  access = Access::kChunks;
  fill.resize(open.type.item.bytes());
  read_fill(properties, open.type, fill);
  const Id creation(H5Fget_create_plist(Id(H5Iget_file_id(open.dataset))));
  size_t address_bytes = 0;
  size_t length_bytes = 0;
  hsize_t base = 0;
  checked(H5Pget_sizes(creation, &address_bytes, &length_bytes));
  checked(H5Pget_userblock(creation, &base));
  if (address_bytes == 8 && length_bytes == 8 && base < file.size()) {
    tree_ = ChunkTree::find(file.substr(base), header_address(open.dataset));
  }
}

void Dataset::check_filters() const {
  const auto missing = [](const Filter& filter) { return H5Zfilter_avail(filter.id) <= 0; };
  auto found =
      std::ranges::find_if(filters, [&](const Filter& f) { return !f.is_known() && missing(f); });
  if (found == filters.end()) found = std::ranges::find_if(filters, missing);
  if (found == filters.end()) return;
  fail<DataError>(
      "it needs the HDF5 filter {} (number {}) in libhdf5, which finds no plug-in for that in "
      "HDF5_PLUGIN_PATH",
      found->name, found->id);
}

int64_t Dataset::stored_bytes() const {
  const Lock lock;
  if (open_) return static_cast<int64_t>(H5Dget_storage_size(open_->dataset));
  const Id file = open_file(path_, std::string_view(*contents_));
  return static_cast<int64_t>(
      H5Dget_storage_size(Id(H5Dopen2(file, stored_name_.c_str(), H5P_DEFAULT))));
}

std::optional<StoredChunk> Dataset::chunk_at(Shape origin, ScratchBuffer& room) const {
  origin.resize(rank_);
  if (tree_) return tree_->chunk_at(origin);
  const Lock lock;
  const std::vector<hsize_t> offsets(origin.begin(), origin.end());
  hsize_t bytes = 0;
  if (H5Dget_chunk_storage_size(open_->dataset, offsets.data(), &bytes) < 0) {
    if (last_error().find("not allocated") == std::string::npos) fail_library();
    bytes = 0;
  }
  if (bytes == 0) return std::nullopt;
  if (bytes > static_cast<hsize_t>(contents_->size()))
    throw DataError("its index of chunks is damaged");
  char* const stored = room.get(static_cast<int64_t>(bytes)).data();
  StoredChunk chunk{{stored, bytes}};
  checked(
      H5Dread_chunk(open_->dataset, H5P_DEFAULT, offsets.data(), &chunk.skipped_filters, stored));
  return chunk;
}

std::string_view Dataset::mapped_chunk(Shape origin) const {
  origin.resize(rank_);
  const auto chunk = tree_ ? tree_->chunk_at(origin) : std::nullopt;
  return chunk ? chunk->bytes : "";
}

Shape Dataset::slab() const {
  Shape extents = shape;
  for (int64_t& extent : extents) extent = std::max<int64_t>(extent, 1);
  for (size_t axis = 0; axis < rank_; ++axis) {
    const int64_t row_bytes = volume(std::span(extents).subspan(axis + 1), dtype.bytes);
    extents[axis] = std::clamp<int64_t>((1 << 20) / row_bytes, 1, extents[axis]);
  }
  return extents;
}

void Dataset::read_box(const Shape& origin, Shape extents, char* out) const {
  // Where nothing was written and the file asks for no filling, libhdf5 leaves the memory as it is.
  std::fill_n(out, volume(extents, dtype.bytes), '\0');
  const Lock lock;
  extents.resize(rank_);
  const Id in_memory = make_space(extents);
  const Id in_file(H5Dget_space(open_->dataset));
  for (size_t axis = 0; axis < rank_; ++axis) {
    extents[axis] = std::min(extents[axis], shape[axis] - origin[axis]);
  }
  const auto select = [&](hid_t space, const Shape& start) {
    const std::vector<hsize_t> first(start.begin(), start.end());
    const std::vector<hsize_t> box(extents.begin(), extents.end());
    checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, first.data(), nullptr, box.data(), nullptr));
  };
  if (rank_ > 0) select(in_file, origin);
  if (rank_ > 0) select(in_memory, Shape(rank_));
  checked(H5Dread(open_->dataset, open_->type.memory_type, in_memory, in_file, H5P_DEFAULT, out));
  open_->sources.confirm(origin, extents);
}

BufferPtr Dataset::read_all() const {
  const int64_t size = volume(shape, dtype.bytes);
  if (access == Access::kContiguous) {
    return arrow::SliceBuffer(contents_, values.data() - contents_->data_as<char>(), size);
  }
  // No codec gains this much, so more is damage, or values that were never written.
  constexpr int64_t kMostGain = 1 << 16;
  if (size / kMostGain > contents_->size()) throw DataError("an array is far larger than its file");
  BufferPtr all = allocate<char>(size);
  char* const out = all->mutable_data_as<char>();
  if (size == 0) return all;
  if (access == Access::kLibrary) {
    read_box(Shape(shape.size()), shape, out);
    return all;
  }
  const auto scratch = Scratch::borrow();
  std::array<ScratchBuffer, 2> rooms;
  const Shape grid = grid_of(shape, chunks);
  const Shape to = strides_of(shape, dtype.bytes);
  const Shape from = strides_of(chunks, dtype.bytes);
  const int64_t chunk_bytes = volume(chunks, dtype.bytes);
  const size_t last = shape.size() - 1;
  Shape cell(shape.size());
  Shape origin(shape.size());
  Shape extents(shape.size());
  Shape row(last);
  do {
    for (size_t axis = 0; axis <= last; ++axis) {
      origin[axis] = cell[axis] * chunks[axis];
      extents[axis] = std::min(chunks[axis], shape[axis] - origin[axis]);
    }
    const std::optional<StoredChunk> stored = chunk_at(origin, rooms[0]);
    const std::string_view items =
        stored ? undo_all(*stored, filters, chunk_bytes, *scratch, rooms) : "";
    const int64_t run = extents[last] * dtype.bytes;
    do {
      int64_t source = 0;
      int64_t target = origin[last] * dtype.bytes;
      for (size_t axis = 0; axis < last; ++axis) {
        source += row[axis] * from[axis];
        target += (origin[axis] + row[axis]) * to[axis];
      }
      if (stored) std::memcpy(out + target, &items[source], run);
      for (int64_t at = 0; !stored && at < run; ++at) {
        out[target + at] = fill[(target + at) % fill.size()];
      }
    } while (next_position(row, std::span(extents).first(last)));
  } while (next_position(cell, grid));
  return all;
}

}  // namespace shardsmith::hdf5
