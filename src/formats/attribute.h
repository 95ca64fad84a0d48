#pragma once

// An attribute's value is MessagePack, as python-blosc2 keeps it. A NumPy array or scalar is the
// extension 46 around a map of `dtype`, `shape` and `data`.

#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "formats/numpy/dtype.h"

namespace shardsmith {

struct TypedValues {
  Dtype dtype;
  Shape shape;
  /// In C order.
  std::string bytes;
};

struct Texts {
  /// More than one axis is flattened when it is packed.
  Shape shape;
  std::vector<std::string> texts;
};

std::string pack_attribute(const TypedValues& values);
/// What is not UTF-8 becomes binary.
std::string pack_attribute(const Texts& texts);

/// The value in the forms that HDF5 has. What fits neither, such as a map, becomes its JSON text.
std::variant<TypedValues, Texts> unpack_attribute(std::string_view bytes);

/// Empty unless they are real numbers of at most 64 bits.
std::vector<double> numbers_of(const TypedValues& values);
/// Those of an attribute, if there is one.
std::vector<double> numbers_in(const std::map<std::string, std::string>& attributes,
                               const std::string& name);

/// For people to read.
std::string attribute_json(std::string_view bytes);

}  // namespace shardsmith
