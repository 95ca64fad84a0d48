#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "formats/attribute.h"
#include "formats/hdf5/dims.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/types.h"

namespace shardsmith::hdf5 {
namespace {

Id text_type() {
  Id type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, H5T_VARIABLE));
  checked(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

}  // namespace

void write_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape,
                     const void* values) {
  const Id attribute(
      H5Acreate2(object, name.c_str(), type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  if (volume(shape) > 0) checked(H5Awrite(attribute, type, values));
}

void write_attributes(hid_t object, Attributes attributes) {
  drop_netcdf_attributes(attributes);
  if (const auto dims = attributes.find("_ARRAY_DIMENSIONS"); dims != attributes.end())
    attributes[kLabelsAttribute] = dims->second;
  for (const auto& [name, packed] : attributes) {
    // It would tell PyTables or NetCDF to expect more of the dataset than it has.
    if (name == "CLASS") continue;
    const auto value = unpack_attribute(packed);
    try {
      if (const auto* typed = std::get_if<TypedValues>(&value)) {
        write_attribute(object, name, make_type(typed->dtype), typed->shape, typed->bytes.data());
        continue;
      }
      const auto& [shape, texts] = std::get<Texts>(value);
      std::vector<const char*> pointers(texts.size());
      std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
      write_attribute(object, name, text_type(), shape, static_cast<const void*>(pointers.data()));
    } catch (const StorageError&) {
      throw;
    } catch (const Error& error) {
      fail<UsageError>("the attribute '{}' cannot be written to HDF5: {}", printable(name),
                       error.what());
    }
  }
}

}  // namespace shardsmith::hdf5
