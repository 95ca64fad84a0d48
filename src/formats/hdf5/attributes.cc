#include <algorithm>

#include "base/fail.h"
#include "base/json_text.h"
#include "base/text.h"
#include "formats/attribute.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/types.h"

namespace shardsmith::hdf5 {
namespace {

Id text_type(H5T_cset_t encoding) {
  Id type(H5Tcopy(H5T_C_S1));
  checked(H5Tset_size(type, H5T_VARIABLE));
  checked(H5Tset_cset(type, encoding));
  return type;
}

std::string read_attribute(hid_t attribute) {
  const Id type(H5Aget_type(attribute));
  const Id space(H5Aget_space(attribute));
  const bool is_text = H5Tget_class(type) == H5T_STRING;
  // That is how NetCDF and PyTables write an empty string.
  if (is_text && H5Sget_simple_extent_type(space) == H5S_NULL)
    return pack_attribute(Texts{{}, {""}});
  const Shape shape = shape_of(space);
  if (volume(shape, static_cast<int64_t>(H5Tget_size(type))) > 256 << 20)
    throw DataError("it is too large");
  Texts texts{shape};
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> values(volume(shape));
    if (!values.empty())
      checked(H5Aread(attribute, text_type(H5Tget_cset(type)), static_cast<void*>(values.data())));
    for (char* const value : values) {
      texts.texts.emplace_back(value != nullptr ? value : "");
      H5free_memory(value);
    }
    return pack_attribute(texts);
  }
  const ItemType item = read_type(type);
  TypedValues values{item.item.type, shape, std::string(volume(shape, item.item.bytes()), '\0')};
  values.shape.insert(values.shape.end(), item.item.shape.begin(), item.item.shape.end());
  checked(H5Aread(attribute, item.memory_type, values.bytes.data()));
  if (!is_text) return pack_attribute(values);
  for (int64_t at = 0; at < std::ssize(values.bytes); at += values.dtype.bytes) {
    std::string text = values.bytes.substr(at, values.dtype.bytes);
    texts.texts.push_back(text.erase(text.find_last_not_of('\0') + 1));
  }
  return pack_attribute(texts);
}

}  // namespace

void write_attribute(hid_t object, const std::string& name, hid_t type, const Shape& shape,
                     const void* values) {
  const Id attribute(
      H5Acreate2(object, name.c_str(), type, make_space(shape), H5P_DEFAULT, H5P_DEFAULT));
  if (volume(shape) > 0) checked(H5Awrite(attribute, type, values));
}

std::optional<std::string> find_attribute(hid_t object, const char* name) {
  if (checked(H5Aexists(object, name)) == 0) return std::nullopt;
  const Id attribute(H5Aopen(object, name, H5P_DEFAULT));
  try {
    return read_attribute(attribute);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

Attributes read_attributes(hid_t object) {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5A_info_t*, void* found) -> herr_t {
    static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
  Attributes attributes;
  for (const std::string& name : names) {
    if (auto value = find_attribute(object, name.c_str()))
      attributes.emplace(as_utf8(name), std::move(*value));
  }
  drop_netcdf_attributes(attributes);
  return attributes;
}

void write_attributes(hid_t object, Attributes attributes) {
  drop_netcdf_attributes(attributes);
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
      write_attribute(object, name, text_type(H5T_CSET_UTF8), shape,
                      static_cast<const void*>(pointers.data()));
    } catch (const StorageError&) {
      throw;
    } catch (const Error& error) {
      fail<UsageError>("the attribute '{}' cannot be written to HDF5: {}", printable(name),
                       error.what());
    }
  }
}

}  // namespace shardsmith::hdf5
