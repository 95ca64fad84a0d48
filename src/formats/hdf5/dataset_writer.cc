#include "formats/hdf5/dataset_writer.h"

#include <algorithm>

#include "base/text.h"
#include "formats/hdf5/filters.h"
#include "formats/hdf5/types.h"

namespace shardsmith::hdf5 {
namespace {

// As the filter itself would set them: its revision, sizes, compression, and the chunk's shape.
std::vector<unsigned> filter_parameters(const blosc::Geometry& geometry,
                                        const blosc::Compression& compression) {
  Shape values = {1,
                  geometry.block_bytes(),
                  geometry.dtype.bytes,
                  volume(geometry.chunks, geometry.dtype.bytes),
                  compression.level,
                  compression.filters.empty() ? 0 : compression.filters[0],
                  compression.codec_number()};
  if (geometry.chunks.size() > 1) {
    values.push_back(std::ssize(geometry.chunks));
    values.insert(values.end(), geometry.chunks.begin(), geometry.chunks.end());
  }
  return {values.begin(), values.end()};
}

void refuse_group(hid_t file, const std::string& name) {
  if (H5Iget_type(Id(H5Oopen(file, name.c_str(), H5P_DEFAULT))) != H5I_DATASET) {
    fail<UsageError>("'{}' is a group, which an array does not replace", printable(name));
  }
}

// Makes the groups above the dataset, and removes any dataset that has its name.
void make_way(hid_t file, const std::string& name) {
  for (size_t end = name.find('/', 1); end != std::string::npos; end = name.find('/', end + 1)) {
    const std::string group = name.substr(0, end);
    if (checked(H5Lexists(file, group.c_str(), H5P_DEFAULT)) > 0) continue;
    const Id made(
        H5Gcreate2(file, group.c_str(), H5P_DEFAULT, timeless(H5P_GROUP_CREATE), H5P_DEFAULT));
  }
  if (checked(H5Lexists(file, name.c_str(), H5P_DEFAULT)) == 0) return;
  refuse_group(file, name);
  checked(H5Ldelete(file, name.c_str(), H5P_DEFAULT));
}

}  // namespace

DatasetWriter::DatasetWriter(const Target& target, const blosc::Geometry& geometry,
                             const blosc::Compression& compression, const Attributes& attributes)
    : geometry_(geometry), compression_(compression), in_memory_(target.path.empty()) {
  const Lock lock;
  const Id type = make_type(geometry.dtype);
  const Id access = in_memory_ ? memory_access() : Id(H5Pcreate(H5P_FILE_ACCESS));
  checked(H5Pset_file_locking(access, false, true));
  const std::string path = in_memory_ ? memory_name() : target.path;
  file_ =
      Id(target.adds ? H5Fopen(path.c_str(), H5F_ACC_RDWR, access)
                     : H5Fcreate(path.c_str(), H5F_ACC_TRUNC, timeless(H5P_FILE_CREATE), access));
  make_way(file_, target.name);
  const Id properties = timeless(H5P_DATASET_CREATE);
  if (!geometry.shape.empty() && volume(geometry.shape) > 0) {
    const std::vector<hsize_t> chunks(geometry.chunks.begin(), geometry.chunks.end());
    const std::vector<unsigned> parameters = filter_parameters(geometry, compression);
    checked(H5Pset_chunk(properties, static_cast<int>(chunks.size()), chunks.data()));
    checked(H5Pset_filter(properties, Filter::kBlosc2, H5Z_FLAG_OPTIONAL, parameters.size(),
                          parameters.data()));
  }
  dataset_ = Id(H5Dcreate2(file_, target.name.c_str(), type, make_space(geometry.shape),
                           H5P_DEFAULT, properties, H5P_DEFAULT));
  write_attributes(dataset_, attributes);
}

void DatasetWriter::write(int64_t number, std::string_view chunk) {
  if (geometry_.shape.empty()) {
    ScratchBuffer item;
    char* const value = item.get(geometry_.dtype.bytes).data();
    blosc::Chunk(chunk).decode(value, *Scratch::borrow());
    const Lock lock;
    checked(H5Dwrite(dataset_, make_type(geometry_.dtype), H5S_ALL, H5S_ALL, H5P_DEFAULT, value));
    return;
  }
  const Shape& chunks = geometry_.chunks;
  blosc::FrameWriter writer({chunks, chunks, geometry_.blocks, {'V', geometry_.dtype.bytes}},
                            compression_, chunks.size() > 1, {});
  writer.add_chunk(0, std::ssize(chunk));
  const std::string frame = writer.header().append(chunk).append(writer.ending());
  std::vector<hsize_t> origin(chunks.size());
  std::ranges::transform(position_of(number, grid_of(geometry_.shape, chunks)), chunks,
                         origin.begin(), std::multiplies());
  const Lock lock;
  checked(H5Dwrite_chunk(dataset_, H5P_DEFAULT, 0, origin.data(), frame.size(), frame.data()));
}

BufferPtr DatasetWriter::finish() {
  const Lock lock;
  checked(H5Dclose(dataset_.release()));
  checked(H5Fflush(file_, H5F_SCOPE_LOCAL));
  BufferPtr image;
  if (in_memory_) {
    image = allocate<char>(checked(H5Fget_file_image(file_, nullptr, 0)));
    checked(H5Fget_file_image(file_, image->mutable_data(), image->size()));
  }
  checked(H5Fclose(file_.release()));
  return image;
}

void check_way(const std::string& path, const std::string& name) {
  const Lock lock;
  const Id file = open_file(path, {});
  if (H5Lexists(file, name.c_str(), H5P_DEFAULT) > 0) refuse_group(file, name);
}

bool holds_more_than(const std::string& path, const std::string& name) {
  const Lock lock;
  const Id file = open_file(path, {});
  hsize_t user_block = 0;
  checked(H5Pget_userblock(Id(H5Fget_create_plist(file)), &user_block));
  for (size_t end = 0; end != std::string::npos && user_block == 0; end = name.find('/', end + 1)) {
    const hid_t found = H5Gopen2(file, name.substr(0, end + 1).c_str(), H5P_DEFAULT);
    if (found < 0) return true;
    const Id group(found);
    H5G_info_t info;
    checked(H5Gget_info(group, &info));
    const auto stop = [](hid_t, const char*, const H5A_info_t*, void*) -> herr_t { return 1; };
    if (info.nlinks != 1 ||
        H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, stop, nullptr) != 0)
      return true;
  }
  const hid_t dataset = H5Dopen2(file, name.c_str(), H5P_DEFAULT);
  if (dataset >= 0) checked(H5Dclose(dataset));
  return dataset < 0 || user_block > 0;
}

}  // namespace shardsmith::hdf5
