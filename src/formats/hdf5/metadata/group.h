#pragma once

// A group's members, from a symbol table (III.B to III.D) or from link messages (IV.A.2.g).

#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/metadata/object.h"

namespace shardsmith::hdf5 {

struct Link {
  enum Kind : uint8_t { kHard = 0, kSoft = 1, kExternal = 64, kOther };

  std::string name;
  Kind kind = kHard;
  /// For kHard.
  uint64_t address = kUndefined;
  /// For kSoft and kExternal.
  std::string path;
  /// For kExternal.
  std::string file;
  /// It rises in the order of creation, if the group keeps that. Otherwise it is zero.
  uint64_t order = 0;
};

/// In order of name.
std::vector<Link> links_of(const Object& group);
/// It reads only the part of the group's index that leads to the name.
std::optional<Link> find_link(const Object& group, std::string_view name);

}  // namespace shardsmith::hdf5
