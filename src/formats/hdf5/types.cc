#include "formats/hdf5/types.h"

#include <bit>
#include <memory>

#include "base/fail.h"
#include "base/json_text.h"

namespace shardsmith::hdf5 {
namespace {

using Field = Dtype::Field;

std::string member_name(hid_t type, int member) {
  const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, member),
                                                             H5free_memory);
  if (!name) fail_library();
  return as_utf8(name.get());
}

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

// Clears `exact` if the type's bits are not those of the dtype.
Dtype number_of(hid_t type, char kind, bool& exact) {
  const auto bytes = static_cast<int64_t>(H5Tget_size(type));
  const Dtype dtype{kind, bytes, H5Tget_order(type) == H5T_ORDER_BE};
  if (!std::has_single_bit<uint64_t>(bytes) || bytes > (kind == 'f' ? 16 : 8) ||
      (kind == 'f' && bytes == 1)) {
    exact = false;
  } else if (H5Tget_class(type) != H5T_BITFIELD) {
    exact = exact && H5Tequal(type, make_number(kind, bytes, dtype.big_endian)) > 0;
  }
  return dtype;
}

// h5py keeps a dtype that HDF5 lacks, such as a date, as opaque bytes, and names it in their tag.
constexpr std::string_view kNumPyTag = "NUMPY:";

Dtype opaque_of(hid_t type) {
  Dtype plain{'V', static_cast<int64_t>(H5Tget_size(type))};
  const std::unique_ptr<char, decltype(&H5free_memory)> tag(H5Tget_tag(type), H5free_memory);
  if (!tag || !std::string_view(tag.get()).starts_with(kNumPyTag)) return plain;
  const Dtype named = parse_dtype(tag.get() + kNumPyTag.size());
  if (named.bytes != plain.bytes) throw DataError("its opaque type names a dtype of another size");
  return named;
}

[[noreturn]] void refuse_type(const char* what) {
  fail<DataError>("it holds {}, which have no dtype of a fixed size", what);
}

Field describe(hid_t type, bool& exact, int depth);

Dtype structure_of(hid_t type, bool& exact, int depth) {
  Dtype dtype{'V', static_cast<int64_t>(H5Tget_size(type))};
  for (int i = 0; i < checked(H5Tget_nmembers(type)); ++i) {
    Field field = describe(Id(H5Tget_member_type(type, i)), exact, depth + 1);
    field.name = member_name(type, i);
    field.offset = static_cast<int64_t>(H5Tget_member_offset(type, i));
    dtype.fields.push_back(std::move(field));
  }
  if (dtype.fields.size() != 2) return dtype;
  const Field& real = dtype.fields[0];
  const Field& imaginary = dtype.fields[1];
  const bool is_complex = real.name == "r" && imaginary.name == "i" && real.type.kind == 'f' &&
                          real.type.text() == imaginary.type.text() && real.type.bytes >= 4 &&
                          real.offset == 0 && dtype.bytes == 2 * real.type.bytes;
  return is_complex ? Dtype{'c', dtype.bytes, real.type.big_endian} : dtype;
}

Field describe(hid_t type, bool& exact, int depth) {
  const auto bytes = static_cast<int64_t>(H5Tget_size(type));
  if (depth > 16) throw DataError("its type is nested more than 16 deep");
  switch (H5Tget_class(type)) {
    case H5T_INTEGER:
      return {.type = number_of(type, H5Tget_sign(type) == H5T_SGN_NONE ? 'u' : 'i', exact)};
    case H5T_BITFIELD:
      return {.type = number_of(type, 'u', exact)};
    case H5T_FLOAT:
      return {.type = number_of(type, 'f', exact)};
    case H5T_STRING:
      if (H5Tis_variable_str(type) > 0) refuse_type("variable-length strings");
      return {.type = {'S', bytes}};
    case H5T_OPAQUE:
      return {.type = opaque_of(type)};
    case H5T_COMPOUND:
      return {.type = structure_of(type, exact, depth)};
    case H5T_ENUM:
      if (bytes == 1 && H5Tget_nmembers(type) == 2 && member_name(type, 0) == "FALSE" &&
          member_name(type, 1) == "TRUE") {
        return {.type = {'b', 1}};
      }
      return describe(Id(H5Tget_super(type)), exact, depth + 1);
    case H5T_ARRAY: {
      Field field = describe(Id(H5Tget_super(type)), exact, depth + 1);
      std::vector<hsize_t> extents(checked(H5Tget_array_ndims(type)));
      checked(H5Tget_array_dims2(type, extents.data()));
      field.shape.insert(field.shape.begin(), extents.begin(), extents.end());
      return field;
    }
    case H5T_VLEN:
      refuse_type("variable-length lists");
    case H5T_REFERENCE:
      refuse_type("references");
    default:
      refuse_type("values of HDF5's time class, or of an unknown one");
  }
}

Id make_compound(const Dtype& dtype) {
  Id compound(H5Tcreate(H5T_COMPOUND, dtype.bytes));
  for (const Field& field : dtype.fields) {
    Id member = make_type(field.type);
    const std::vector<hsize_t> extents(field.shape.begin(), field.shape.end());
    if (!extents.empty()) member = Id(H5Tarray_create2(member, extents.size(), extents.data()));
    checked(H5Tinsert(compound, field.name.c_str(), field.offset, member));
  }
  return compound;
}

}  // namespace

ItemType read_type(hid_t type) {
  bool exact = true;
  ItemType result{describe(type, exact, 0), Id(H5Tcopy(type)), !exact};
  if (!exact) {
    result.memory_type = Id(H5Tget_native_type(type, H5T_DIR_ASCEND));
    result.item = describe(result.memory_type, exact, 0);
  }
  // That checks that the fields lie within the item, and that NumPy has the type.
  result.item.type = parse_dtype(result.item.type.text());
  if (result.item.bytes() != static_cast<int64_t>(H5Tget_size(result.memory_type))) {
    throw DataError("its type is damaged");
  }
  return result;
}

void read_fill(hid_t creation, const ItemType& type, std::string& fill) {
  H5D_fill_value_t kind = H5D_FILL_VALUE_UNDEFINED;
  checked(H5Pfill_value_defined(creation, &kind));
  if (kind == H5D_FILL_VALUE_USER_DEFINED)
    checked(H5Pget_fill_value(creation, type.memory_type, fill.data()));
}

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

Shape shape_of(hid_t space) {
  if (H5Sget_simple_extent_type(space) == H5S_NULL)
    throw DataError("it has a null dataspace, and so no shape");
  std::vector<hsize_t> extents(checked(H5Sget_simple_extent_ndims(space)));
  checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
  return {extents.begin(), extents.end()};
}

Id make_space(const Shape& shape) {
  const std::vector<hsize_t> extents(shape.begin(), shape.end());
  return Id(shape.empty()
                ? H5Screate(H5S_SCALAR)
                : H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr));
}

}  // namespace shardsmith::hdf5
