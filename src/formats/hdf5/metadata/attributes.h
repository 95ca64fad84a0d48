#pragma once

// IV.A.2.m and IV.A.2.v: attributes, in an object's header or in a heap.

#include <optional>
#include <string>
#include <vector>

#include "formats/attribute.h"
#include "formats/hdf5/metadata/datatype.h"
#include "formats/hdf5/metadata/object.h"

namespace shardsmith::hdf5 {

/// It must not outlive its object's file.
struct Attribute {
  static constexpr int64_t kMostBytes = 256 << 20;

  const File* file;
  std::string_view name;
  Datatype type;
  Dataspace space;
  Cursor values;

  /// Nothing if it holds no text, or more than kMostBytes.
  std::optional<Texts> texts() const;
  /// Nothing if it has no dtype or no shape, or more than kMostBytes. An integer or float of
  /// unusual bits is widened.
  std::optional<TypedValues> typed() const;
  /// For lists of references, as dimension scales use: the address that each starts with, or
  /// kUndefined. Empty for any other type.
  std::vector<uint64_t> first_references() const;
};

std::vector<Attribute> attributes_of(const Object& object);
std::optional<Attribute> find_attribute(const Object& object, std::string_view name);

}  // namespace shardsmith::hdf5
