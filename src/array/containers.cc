#include "array/containers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "array/netcdf_store.h"
#include "array/nifti_store.h"
#include "array/zarr/store.h"
#include "base/text.h"
#include "formats/blosc2/frame.h"
#include "formats/hdf5/names.h"
#include "formats/numpy/npy.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

using Location = const ArrayLocation&;
using ArrayName = const std::optional<std::string>&;

ArrayStorePtr open_npy(Location place, ArrayName /*name*/) {
  NpyFile npy = parse_npy(place.bytes());
  return strided_store({npy.values.data(), std::move(npy.strides)}, std::move(npy.shape),
                       std::move(npy.dtype), {}, place.contents, "npy");
}

hdf5::FilePtr hdf5_file(Location place) {
  return hdf5::File::open(place.path, place.file(), place.bytes());
}

// HDF5's signature may lie anywhere in a file, so those with one at the start come before it.
const auto& containers() {
  static const auto& table = *new auto(std::to_array<Container>({
      {"Blosc2",
       {"b2nd", "caterva"},
       [](Location at) { return blosc::starts_frame(at.bytes()); },
       nullptr,
       [](Location at, ArrayName) {
         return at.unmapped ? remote_b2nd_store(*at.unmapped, at.contents)
                            : b2nd_store(at.contents);
       },
       true},
      {".npy",
       {"npy"},
       [](Location at) { return at.bytes().starts_with(kNpyMagic); },
       nullptr,
       open_npy},
      {"Zarr", {}, is_zarr, zarr_names, zarr_store, false, zarr_group_attributes},
      {"NetCDF-3",
       {"nc", "nc3", "cdf"},
       is_netcdf3,
       netcdf3_names,
       netcdf3_store,
       true,
       netcdf3_attributes},
      {"NIfTI",
       {"nii", "hdr"},
       is_nifti,
       nullptr,
       [](Location at, ArrayName) { return nifti_store(at); }},
      {"HDF5 or NetCDF-4",
       {"h5", "hdf5", "hdf", "he5", "nc", "nc4"},
       [](Location at) { return hdf5::is_hdf5(at.bytes()); },
       [](Location at) { return hdf5::list_arrays(hdf5_file(at)); },
       [](Location at, ArrayName name) { return hdf5_store(hdf5_file(at), name); },
       true,
       [](Location at, const std::string& group) {
         return hdf5::group_attributes(hdf5_file(at), group);
       }},
  }));
  return table;
}

[[noreturn]] void refuse(Location place) {
  const std::string_view bytes = place.bytes();
  if (!place.contents) {
    throw DataError(
        "it is not a file, nor a Zarr store, which has zarr.json, .zarray or .zgroup. Sparse "
        "Blosc2 frames are not supported.");
  }
  if (is_one_of(io::name_of(place.path), {"zarr.json", ".zarray", ".zgroup", ".zmetadata"}))
    throw DataError("it is the metadata of a Zarr store. Give the folder that holds it.");
  if (bytes.starts_with("PK\x03\x04"))
    throw DataError("it is a zip archive, such as .npz. Unpack it.");
  if (bytes.starts_with("\x1F\x8B")) throw DataError("it is compressed with gzip. Unpack it.");
  if (bytes.starts_with("version https://git-lfs"))
    throw DataError("it is a Git LFS pointer. Run `git lfs pull`.");
  std::vector<std::string_view> titles(containers().size());
  std::ranges::transform(containers(), titles.begin(), &Container::title);
  fail<DataError>("it is not a {} file", fmt::join(titles, ", "));
}

}  // namespace

const Container* container_of(const ArrayLocation& place) {
  for (const Container& container : containers()) {
    if (container.probe(place)) return &container;
  }
  return nullptr;
}

ArrayStorePtr open_container(const ArrayLocation& place, const std::optional<std::string>& name) {
  const Container* const container = container_of(place);
  if (container == nullptr) refuse(place);
  ArrayStorePtr store = container->open(place, name);
  if (name && container->names == nullptr)
    fail<UsageError>("it is a {} file, so its one array has no name", container->title);
  return store;
}

bool is_container_extension(std::string_view extension) {
  return std::ranges::any_of(containers(), [&](const Container& container) {
    return std::ranges::count(container.extensions, extension) > 0;
  });
}

}  // namespace shardsmith
