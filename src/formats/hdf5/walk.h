#pragma once

#include <functional>
#include <string>

#include "formats/hdf5/metadata/group.h"

namespace shardsmith::hdf5 {

constexpr int kDeepestGroup = 256;

/// `object` is null if the link is not a hard one, or if its object is damaged.
using MemberVisit =
    std::function<void(const std::string& path, const Link& link, const Object* object)>;

/// Visits what lies below a group, depth first and in order of name. Only hard links are followed,
/// and only the first to each object is visited. Paths count from the group.
void walk_members(const Object& group, const MemberVisit& visit);

}  // namespace shardsmith::hdf5
