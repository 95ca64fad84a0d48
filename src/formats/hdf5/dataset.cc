#include "formats/hdf5/dataset.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "formats/hdf5/types.h"
#include "io/file.h"

namespace shardsmith::hdf5 {
namespace {

std::vector<hsize_t> sizes(const Shape& extents, size_t rank) {
  return {extents.begin(), extents.begin() + static_cast<ptrdiff_t>(rank)};
}

std::vector<std::string> list_datasets(hid_t file) {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5O_info_t* info, void* found) -> herr_t {
    if (info->type == H5O_TYPE_DATASET) {
      static_cast<std::vector<std::string>*>(found)->push_back(std::string("/") + name);
    }
    return 0;
  };
#if H5_VERSION_GE(1, 12, 0)
  checked(H5Ovisit3(file, H5_INDEX_NAME, H5_ITER_INC, note, &names, H5O_INFO_BASIC));
#else
  checked(H5Ovisit2(file, H5_INDEX_NAME, H5_ITER_INC, note, &names, H5O_INFO_BASIC));
#endif
  return names;
}

uint64_t header_address(hid_t object) {
  H5O_info_t info;
#if H5_VERSION_GE(1, 12, 0)
  haddr_t address = 0;
  checked(H5Oget_info3(object, &info, H5O_INFO_BASIC));
  checked(H5VLnative_token_to_addr(object, info.token, &address));
  return address;
#else
  checked(H5Oget_info2(object, &info, H5O_INFO_BASIC));
  return info.addr;
#endif
}

Id open_dataset(hid_t file, const std::optional<std::string>& given, std::string& name) {
  if (given) {
    name = given->starts_with('/') ? *given : "/" + *given;
    const hid_t found = H5Dopen2(file, name.c_str(), H5P_DEFAULT);
    if (found >= 0) return Id(found);
    if (last_error().find("external file") != std::string::npos) fail_library();
  }
  const std::vector<std::string> names = list_datasets(file);
  if (names.empty()) throw DataError("it holds no dataset");
  if (!given && names.size() == 1) name = names[0];
  if (std::ranges::count(names, name) > 0) return Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  fail<UsageError>(
      "{}.{} Name one of {}.",
      given ? fmt::format("it has no dataset '{}'", printable(*given)) : "it has several datasets",
      did_you_mean(name, names), quoted_list(names));
}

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

std::string file_name(hid_t object) {
  std::string name(checked(H5Fget_name(object, nullptr, 0)), '\0');
  checked(H5Fget_name(object, name.data(), name.size() + 1));
  return name;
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
  return list_datasets(open_file(path, contents));
}

struct Dataset::Open {
  Id file;
  Id dataset;
  ItemType type;
};

Dataset::Dataset(const std::string& path, BufferPtr contents,
                 const std::optional<std::string>& given)
    : path_(path), contents_(std::move(contents)) {
  const Lock lock;
  auto open = std::make_unique<Open>(open_file(path, std::string_view(*contents_)));
  open->dataset = open_dataset(open->file, given, name);
  // An external link leads to another file.
  const std::string holder = file_name(open->dataset);
  const bool is_own = holder == file_name(open->file);
  if (!is_own && path.empty()) throw DataError("it is in memory, and links to another file");
  if (!is_own) contents_ = io::map_file(holder);
  describe(*open);
  attributes = read_attributes(open->dataset);
  if (access == Access::kLibrary || (access == Access::kChunks && !tree_) || !is_own)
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
  if (access == Access::kLibrary) check_filters();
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
  H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
  checked(H5Pfill_value_defined(properties, &kind));
  if (kind == H5D_FILL_VALUE_USER_DEFINED) {
    checked(H5Pget_fill_value(properties, open.type.memory_type, fill.data()));
  }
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
  return static_cast<int64_t>(H5Dget_storage_size(Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT))));
}

std::optional<StoredChunk> Dataset::chunk_at(Shape origin, Room& room) const {
  origin.resize(rank_);
  if (tree_) return tree_->chunk_at(origin);
  const Lock lock;
  const std::vector<hsize_t> offsets = sizes(origin, rank_);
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

Shape Dataset::slab() const {
  Shape extents = shape;
  for (int64_t& extent : extents) extent = std::max<int64_t>(extent, 1);
  for (size_t axis = 0; axis < rank_; ++axis) {
    const int64_t row_bytes = volume(std::span(extents).subspan(axis + 1), dtype.bytes);
    extents[axis] = std::clamp<int64_t>((1 << 20) / row_bytes, 1, extents[axis]);
  }
  return extents;
}

void Dataset::read_box(Shape origin, Shape extents, char* out) const {
  const Lock lock;
  extents.resize(rank_);
  const Id in_memory = make_space(extents);
  const Id in_file(H5Dget_space(open_->dataset));
  for (size_t axis = 0; axis < rank_; ++axis) {
    extents[axis] = std::min(extents[axis], shape[axis] - origin[axis]);
  }
  const auto select = [&](hid_t space, const Shape& start) {
    checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, sizes(start, rank_).data(), nullptr,
                                sizes(extents, rank_).data(), nullptr));
  };
  if (rank_ > 0) select(in_file, origin);
  if (rank_ > 0) select(in_memory, Shape(rank_));
  checked(H5Dread(open_->dataset, open_->type.memory_type, in_memory, in_file, H5P_DEFAULT, out));
}

}  // namespace shardsmith::hdf5
