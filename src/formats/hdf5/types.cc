#include "formats/hdf5/types.h"

#include "base/fail.h"
#include "formats/hdf5/convert.h"
#include "formats/hdf5/metadata/datatype.h"
#include "formats/hdf5/metadata/file.h"

namespace shardsmith::hdf5 {
namespace {

Id make_number(char kind, int64_t bytes, bool big_endian) {
  const hid_t wide = bytes == 8    ? H5T_IEEE_F64LE
                     : bytes == 16 ? H5T_NATIVE_LDOUBLE
                                   : H5T_IEEE_F32LE;
  Id type(H5Tcopy(kind == 'f' ? wide : kind == 'u' ? H5T_STD_U64LE : H5T_STD_I64LE));
  if (kind == 'f' && bytes == 2) {
    checked(H5Tset_fields(type, 15, 10, 5, 0, 10));
    checked(H5Tset_ebias(type, 15));
  }
  checked(H5Tset_size(type, bytes));
  if (big_endian) checked(H5Tset_order(type, H5T_ORDER_BE));
  return type;
}

Id make_compound(const Dtype& dtype) {
  Id compound(H5Tcreate(H5T_COMPOUND, dtype.bytes));
  for (const Dtype::Field& field : dtype.fields) {
    Id member = make_type(field.type);
    const std::vector<hsize_t> extents(field.shape.begin(), field.shape.end());
    if (!extents.empty()) member = Id(H5Tarray_create2(member, extents.size(), extents.data()));
    checked(H5Tinsert(compound, field.name.c_str(), field.offset, member));
  }
  return compound;
}

}  // namespace

Id make_type(const Dtype& dtype) {
  const Dtype half{'f', dtype.bytes / 2, dtype.big_endian};
  switch (dtype.kind) {
    case 'i':
    case 'u':
    case 'f':
      return make_number(dtype.kind, dtype.bytes, dtype.big_endian);
    case 'c':
      return make_compound(
          {.bytes = dtype.bytes, .fields = {{"r", 0, half}, {"i", half.bytes, half}}});
    case 'V':
      return dtype.fields.empty() ? Id(H5Tcreate(H5T_OPAQUE, dtype.bytes)) : make_compound(dtype);
    case 'M':
    case 'm': {
      Id type(H5Tcreate(H5T_OPAQUE, dtype.bytes));
      checked(H5Tset_tag(type, (std::string(kNumPyTag) + dtype.text()).c_str()));
      return type;
    }
    case 'b': {
      Id type(H5Tenum_create(H5T_STD_I8LE));
      for (const char value : {0, 1})
        checked(H5Tenum_insert(type, value != 0 ? "TRUE" : "FALSE", &value));
      return type;
    }
    case 'S': {
      Id type(H5Tcopy(H5T_C_S1));
      checked(H5Tset_size(type, dtype.bytes));
      checked(H5Tset_strpad(type, H5T_STR_NULLPAD));
      return type;
    }
    default:
      fail<UsageError>("HDF5 has no type for the dtype {}, though .b2nd takes any", dtype.text());
  }
}

Id make_space(const Shape& shape) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Id(shape.empty()
                ? H5Screate(H5S_SCALAR)
                : H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

void convert_items(const Dtype& from, const Dtype& to, int64_t count, char* items) {
  if (kIsFuzzing) throw DataError("it needs libhdf5");
  // A record's fields that the other lacks come from here.
  std::string background(to.fields.empty() && to.kind != 'c' ? 0 : count * to.bytes, '\0');
  const Lock lock;
  if (H5Tconvert(make_type(from), make_type(to), count, items, background.data(), H5P_DEFAULT) < 0)
    fail<DataError>("values of the dtype {} do not convert to {}", from.text(), to.text());
}

}  // namespace shardsmith::hdf5
