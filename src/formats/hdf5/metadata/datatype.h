#pragma once

// IV.A.2.d and IV.A.2.b: types and extents, in NumPy's terms and by h5py's conventions.

#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/metadata/cursor.h"
#include "formats/numpy/dtype.h"

namespace shardsmith::hdf5 {

/// Where the parts of a number lie among its bits.
struct BitFields {
  uint64_t offset = 0;
  uint64_t precision = 0;
  /// The rest are of a float.
  uint64_t sign_at = 0;
  uint64_t exponent_at = 0;
  uint64_t exponent_bits = 0;
  uint64_t mantissa_at = 0;
  uint64_t mantissa_bits = 0;
  uint64_t bias = 0;
  bool implies_leading_one = false;
  bool has_vax_order = false;

  bool operator==(const BitFields&) const = default;
};

/// h5py keeps a dtype that HDF5 lacks, such as a date, as opaque bytes, and names it in their tag.
constexpr std::string_view kNumPyTag = "NUMPY:";

struct Datatype {
  enum Class : uint8_t {
    kInteger,
    kFloat,
    kTime,
    kString,
    kBitfield,
    kOpaque,
    kCompound,
    kReference,
    kEnum,
    kList,
    kArray,
    kComplex,
    /// In the file, this is a kind of kList.
    kText,
  };
  enum StringPadding : uint8_t { kNulTerminated, kNulPadded, kSpacePadded };
  static constexpr int kDeepest = 16;

  Class type_class;
  /// An array type is a dtype and a shape. It has the size of an element even if nothing else
  /// holds.
  Dtype::Field item;
  /// Whether the dtype's bits are those of the file, as they are not for a 17-bit integer.
  bool is_exact = true;
  /// Why it has no dtype. Empty if it has one.
  std::string problem;
  /// For kList.
  Class element_class = kInteger;
  /// For kInteger and kFloat.
  BitFields bits;
  /// For kString.
  StringPadding padding = kNulPadded;

  /// That of an exact type's items. Throws DataError if NumPy cannot have it.
  Dtype dtype() const { return parse_dtype(item.type.text()); }
};

Datatype read_datatype(Cursor message);

struct Dataspace {
  /// It has no shape and no values.
  bool is_null = false;
  Shape shape;
  /// How far each axis may grow, or kUndefined.
  std::vector<uint64_t> limits;
};

Dataspace read_dataspace(Cursor message);

}  // namespace shardsmith::hdf5
