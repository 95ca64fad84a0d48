#include "formats/hdf5/library_dataset.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/hdf5/other_files.h"
#include "formats/hdf5/types.h"
#include "io/folder.h"

namespace shardsmith::hdf5 {
namespace {

void check_filters(std::span<const Filter> filters) {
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

// Where a raw file is gone or too short, libhdf5 may give zeros and report nothing.
void check_raw_files(hid_t dataset, int64_t left) {
  const Id properties(H5Dget_create_plist(dataset));
  const int count = checked(H5Pget_external_count(properties));
  if (count == 0) return;
  const Id access(H5Dget_access_plist(dataset));
  const std::string prefix =
      text_from([&](char* text, size_t size) { return H5Pget_efile_prefix(access, text, size); });
  for (int i = 0; i < count && left > 0; ++i) {
    std::array<char, 4097> name{};
    off_t offset = 0;
    hsize_t room = 0;
    checked(H5Pget_external(properties, i, name.size() - 1, name.data(), &offset, &room));
    const auto bytes = static_cast<int64_t>(std::min<hsize_t>(room, left));
    left -= bytes;
    const std::string path = name[0] == '/' ? name.data() : io::join(prefix, name.data());
    const io::Status status = io::local_storage().status(path);
    if (status.kind != io::Kind::kFile) {
      fail<DataError>(
          "its values lie in the raw file {}, which is not found. Restore it, or name its folder "
          "in HDF5_EXTFILE_PREFIX.",
          printable(name.data(), 1000));
    }
    if (offset < 0 || status.size - offset < bytes)
      fail<DataError>("its values lie in the raw file {}, which is cut off",
                      printable(name.data(), 1000));
  }
}

Id open_at(hid_t file, uint64_t address) {
#if H5_VERSION_GE(1, 12, 0)
  H5O_token_t token;
  checked(H5VLnative_addr_to_token(file, address, &token));
  return Id(H5Oopen_by_token(file, token));
#else
  return Id(H5Oopen_by_addr(file, address));
#endif
}

// A type is encoded as two bytes and its message.
Datatype described(hid_t type) {
  size_t size = 0;
  checked(H5Tencode(type, nullptr, &size));
  std::string encoded(size, '\0');
  checked(H5Tencode(type, encoded.data(), &size));
  return read_datatype(Cursor(encoded).after(2));
}

}  // namespace

struct LibraryDataset::Open {
  BufferPtr contents;
  Id file;
  Id dataset;
  Id memory_type;
};

LibraryDataset::LibraryDataset(const Object& dataset, const Datatype& stored_type, Shape shape,
                               std::span<const Filter> filters)
    : type(stored_type), shape_(std::move(shape)), open_(std::make_unique<Open>()) {
  if (kIsFuzzing) throw DataError("it needs libhdf5");
  const File& file = *dataset.file();
  if (dataset.has(Message::kExternalFiles) && !file.is_local())
    fail<DataError>("it takes its values from a raw file, {}", kNeedsLocalFile);
  Open& open = *open_;
  if (!file.is_local())
    open.contents = file.bytes().mapped() ? file.bytes().mapped() : io::map_file(file.path());
  const Lock lock;
  check_filters(filters);
  open.file = open_file(file.path(), open.contents ? std::string_view(*open.contents) : "");
  open.dataset = open_at(open.file, dataset.address());
  open.memory_type = Id(H5Tcopy(Id(H5Dget_type(open.dataset))));
  if (!type.is_exact) {
    open.memory_type = Id(H5Tget_native_type(open.memory_type, H5T_DIR_ASCEND));
    type = described(open.memory_type);
  }
  expect(type.item.bytes() == static_cast<int64_t>(H5Tget_size(open.memory_type)));
  check_raw_files(open.dataset, volume(shape_, stored_type.item.bytes()));
}

LibraryDataset::~LibraryDataset() = default;

int64_t LibraryDataset::stored_bytes() const {
  const Lock lock;
  return static_cast<int64_t>(H5Dget_storage_size(open_->dataset));
}

void LibraryDataset::read_box(Shape origin, Shape extents, char* out) const {
  origin.resize(shape_.size());
  extents.resize(shape_.size());
  // Where nothing was written and the file asks for no filling, libhdf5 leaves the memory as it is.
  std::fill_n(out, volume(extents, type.item.bytes()), '\0');
  const Lock lock;
  const Id in_memory = make_space(extents);
  const Id in_file(H5Dget_space(open_->dataset));
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    extents[axis] = std::min(extents[axis], shape_[axis] - origin[axis]);
  }
  const auto select = [&](hid_t space, const Shape& start) {
    const std::vector<hsize_t> first(start.begin(), start.end());
    const std::vector<hsize_t> box(extents.begin(), extents.end());
    checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, first.data(), nullptr, box.data(), nullptr));
  };
  if (!shape_.empty()) select(in_file, origin);
  if (!shape_.empty()) select(in_memory, Shape(shape_.size()));
  checked(H5Dread(open_->dataset, open_->memory_type, in_memory, in_file, H5P_DEFAULT, out));
}

}  // namespace shardsmith::hdf5
