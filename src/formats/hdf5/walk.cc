#include "formats/hdf5/walk.h"

#include <unordered_set>

#include "base/fail.h"
#include "base/heartbeat.h"

namespace shardsmith::hdf5 {
namespace {

std::optional<Object> sound_object(const FilePtr& file, uint64_t address) {
  try {
    return Object(file, address);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

void walk_group(const Object& group, const std::string& prefix, int depth, const MemberVisit& visit,
                std::unordered_set<uint64_t>& seen) {
  if (depth > kDeepestGroup)
    fail<DataError>("its groups are nested more than {} deep", kDeepestGroup);
  for (const Link& link : links_of(group)) {
    heartbeat();
    const bool is_hard = link.kind == Link::kHard;
    if (is_hard && !seen.insert(link.address).second) continue;
    const auto object = is_hard ? sound_object(group.file(), link.address) : std::nullopt;
    const std::string path = prefix + link.name;
    visit(path, link, object ? &*object : nullptr);
    if (object && object->is_group()) walk_group(*object, path + "/", depth + 1, visit, seen);
  }
}

}  // namespace

void walk_members(const Object& group, const MemberVisit& visit) {
  std::unordered_set<uint64_t> seen = {group.address()};
  walk_group(group, "", 0, visit, seen);
}

}  // namespace shardsmith::hdf5
