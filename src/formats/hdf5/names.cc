#include "formats/hdf5/names.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/other_files.h"
#include "formats/hdf5/walk.h"
#include "io/folder.h"

namespace shardsmith::hdf5 {
namespace {

constexpr int kMostLinksInARow = 16;

// Follows one path.
class PathFollower {
 public:
  /// Nothing if a name is not there. Throws DataError if a link on the way leads nowhere.
  std::optional<Object> follow(Object place, std::string_view path, bool is_outermost = true) {
    if (path.starts_with('/')) place = Object::root_of(place.file());
    for (const auto part : std::views::split(path, '/')) {
      const std::string_view name(part.begin(), part.end());
      if (name.empty() || name == ".") continue;
      const std::optional<Link> link = place.is_group() ? find_link(place, name) : std::nullopt;
      if (!link) return std::nullopt;
      const std::string_view so_far(path.begin(), part.end());
      if (link->kind == Link::kExternal && !place.file()->is_local())
        refuse(so_far, *link, kNeedsLocalFile);
      std::optional<Object> target = target_of(place, *link);
      if (!target && is_outermost)
        refuse(so_far, *link, "which is gone or cannot be opened. Restore it.");
      if (!target) return std::nullopt;
      place = std::move(*target);
    }
    return place;
  }

 private:
  [[noreturn]] static void refuse(std::string_view path, const Link& link, const char* problem) {
    fail<DataError>("'{}' links to {}{}, {}", printable(path),
                    link.file.empty() ? "" : printable(link.file, 1000) + ":", printable(link.path),
                    problem);
  }

  std::optional<Object> target_of(const Object& group, const Link& link) {
    if (link.kind == Link::kHard) return Object(group.file(), link.address);
    if (link.kind == Link::kOther || ++links_ > kMostLinksInARow) return std::nullopt;
    if (link.kind == Link::kSoft) return follow(group, link.path, false);
    for (const std::string& path :
         files_named(link.file, group.file()->path(), "HDF5_EXT_PREFIX")) {
      if (const std::optional<Object> root = root_in(path)) return follow(*root, link.path, false);
    }
    return std::nullopt;
  }

  static std::optional<Object> root_in(const std::string& path) {
    try {
      return Object::root_of(File::open(path, io::FileBytes(path)));
    } catch (const DataError&) {
      return std::nullopt;
    } catch (const StorageError&) {
      return std::nullopt;
    }
  }

  int links_ = 0;
};

std::optional<Object> try_object(const Object& place, const std::string& path) {
  try {
    return PathFollower().follow(place, path);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

// One whose attributes are damaged counts, to be refused on its own.
bool is_array(const Object& object) {
  try {
    return object.is_dataset() && !is_bare_dimension(object);
  } catch (const DataError&) {
    return true;
  }
}

// Lists each array once, however many ways lead to it.
class Listing {
 public:
  /// Returns the external links below the group.
  std::vector<std::string> add_stored(const Object& group, const std::string& prefix) {
    const std::string file = identity_of(group);
    seen_.emplace(file, group.address());
    std::vector<std::string> links;
    walk_members(group, [&](const std::string& path, const Link& link, const Object* object) {
      if (link.kind == Link::kExternal) links.push_back(path);
      if (link.kind != Link::kHard) return;
      // What is neither a group, a dataset nor a named type is one of them that is damaged.
      const bool is_sound = object != nullptr &&
                            (object->is_group() || object->is_dataset() || is_named_type(*object));
      if ((is_sound && !is_array(*object)) || !seen_.emplace(file, link.address).second) return;
      const std::string variable = variable_path(path);
      const auto namesake = variable != path ? try_object(group, variable) : std::nullopt;
      names.push_back(prefix + (namesake && is_array(*namesake) ? path : variable));
    });
    return links;
  }

  void add_linked(const Object& group, const std::string& prefix,
                  const std::vector<std::string>& links, int depth) {
    for (const std::string& link : links) {
      const auto target = depth < kMostLinksInARow ? try_object(group, link) : std::nullopt;
      if (target && !seen_.emplace(identity_of(*target), target->address()).second) continue;
      if (!target || is_array(*target)) {
        names.push_back(prefix + link);
      } else if (target->is_group()) {
        const std::string inner = prefix + link + "/";
        add_linked(*target, inner, add_stored(*target, inner), depth + 1);
      }
    }
  }

  std::vector<std::string> names;

 private:
  static bool is_named_type(const Object& object) {
    return object.has(Message::kDatatype) && !object.has(Message::kLayout);
  }
  static std::string identity_of(const Object& object) {
    return object.file()->is_local() ? io::canonical(object.file()->path()) : "";
  }

  std::set<std::pair<std::string, uint64_t>> seen_;
};

}  // namespace

std::vector<std::string> list_arrays(const FilePtr& file) {
  const Object root = Object::root_of(file);
  Listing listing;
  listing.add_linked(root, "/", listing.add_stored(root, "/"), 0);
  return std::move(listing.names);
}

std::optional<Object> find_object(const FilePtr& file, const std::string& path) {
  return PathFollower().follow(Object::root_of(file), path);
}

Attributes group_attributes(const FilePtr& file, const std::string& group) {
  const std::optional<Object> found = find_object(file, group);
  if (!found || !found->is_group()) fail<UsageError>("it has no group '{}'", printable(group));
  return read_attributes(*found);
}

Object find_array(const FilePtr& file, const std::optional<std::string>& given, std::string& name) {
  const Object root = Object::root_of(file);
  if (given) {
    name = given->starts_with('/') ? *given : "/" + *given;
  } else {
    Listing listing;
    const std::vector<std::string> links = listing.add_stored(root, "/");
    if (listing.names.empty()) listing.add_linked(root, "/", links, 0);
    if (listing.names.size() == 1) name = listing.names[0];
  }
  if (!name.empty()) {
    for (const std::string& path : {name, hidden_path(name)}) {
      std::optional<Object> found = PathFollower().follow(root, path);
      if (found && is_array(*found)) return std::move(*found);
    }
  }
  const std::vector<std::string> names = list_arrays(file);
  if (names.empty()) throw DataError("it holds no dataset");
  if (name.empty())
    fail<UsageError>("it has several datasets. Name one of {}.", quoted_list(names));
  if (std::ranges::count(names, name) > 0) damaged_metadata();
  const std::optional<Object> other = try_object(root, name);
  if (other && other->is_dataset()) {
    fail<UsageError>("'{}' is a NetCDF dimension, which has no values. Name one of {}.",
                     printable(given.value_or(name)), quoted_list(names));
  }
  fail<UsageError>("it has no dataset '{}'.{} Name one of {}.", printable(given.value_or(name)),
                   did_you_mean(name, names), quoted_list(names));
}

}  // namespace shardsmith::hdf5
