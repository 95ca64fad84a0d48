#include "formats/hdf5/names.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "formats/hdf5/netcdf.h"

namespace shardsmith::hdf5 {
namespace {

constexpr int kMostLinksInARow = 16;

std::optional<Id> try_object(hid_t place, const std::string& path) {
  const hid_t found = H5Oopen(place, path.c_str(), H5P_DEFAULT);
  return found < 0 ? std::nullopt : std::optional(Id(found));
}

std::optional<Id> try_array(hid_t place, const std::string& path) {
  std::optional<Id> found = try_object(place, path);
  if (found && (H5Iget_type(*found) != H5I_DATASET || is_bare_dimension(*found))) found.reset();
  return found;
}

std::vector<std::string> external_links(hid_t group) {
  std::vector<std::string> names;
  const auto note = [](hid_t, const char* name, const H5L_info_t* link, void* found) -> herr_t {
    if (link->type == H5L_TYPE_EXTERNAL)
      static_cast<std::vector<std::string>*>(found)->emplace_back(name);
    return 0;
  };
  checked(H5Lvisit(group, H5_INDEX_NAME, H5_ITER_INC, note, &names));
  return names;
}

// Lists each array once, however many ways lead to it.
class Listing {
 public:
  void add_stored(hid_t group, const std::string& prefix) {
    const std::string file = canonical_file(group);
    seen_.emplace(file, header_address(group));
    for (const std::string& stored : stored_datasets(group)) {
      // One that does not open is listed, to be refused on its own.
      const std::optional<Id> dataset = try_object(group, stored);
      if (dataset &&
          (is_bare_dimension(*dataset) || !seen_.emplace(file, header_address(*dataset)).second)) {
        continue;
      }
      const std::string variable = variable_path(stored);
      names.push_back(prefix +
                      (variable != stored && try_array(group, variable) ? stored : variable));
    }
  }

  void add_linked(hid_t group, const std::string& prefix, int depth) {
    for (const std::string& link : external_links(group)) {
      const bool may_follow = !is_in_memory(group) && depth < kMostLinksInARow;
      const std::optional<Id> target = may_follow ? try_object(group, link) : std::nullopt;
      if (target && !seen_.emplace(canonical_file(*target), header_address(*target)).second)
        continue;
      if (!target || (H5Iget_type(*target) == H5I_DATASET && !is_bare_dimension(*target))) {
        names.push_back(prefix + link);
      } else if (H5Iget_type(*target) == H5I_GROUP) {
        add_stored(*target, prefix + link + "/");
        add_linked(*target, prefix + link + "/", depth + 1);
      }
    }
  }

  std::vector<std::string> names;

 private:
  std::set<std::pair<std::string, uint64_t>> seen_;
};

// Throws if a link on the way to `path` cannot be followed.
void check_links(hid_t file, const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string part = path.substr(0, end);
    H5L_info_t link;
    if (H5Lget_info(file, part.c_str(), &link, H5P_DEFAULT) < 0) return;
    const bool is_external = link.type == H5L_TYPE_EXTERNAL;
    if (!is_external && link.type != H5L_TYPE_SOFT) continue;
    const bool is_cut_off = is_external && is_in_memory(file);
    if (!is_cut_off && try_object(file, part)) continue;
    std::string value(link.u.val_size, '\0');
    checked(H5Lget_val(file, part.c_str(), value.data(), value.size(), H5P_DEFAULT));
    const char* other = nullptr;
    const char* object = value.c_str();
    if (is_external)
      checked(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &other, &object));
    fail<DataError>(
        "'{}' links to {}{}, {}", printable(part), is_external ? printable(other, 1000) + ":" : "",
        printable(object),
        is_cut_off ? kNeedsLocalFile : "which is gone or cannot be opened. Restore it.");
  }
}

}  // namespace

std::vector<std::string> list_arrays(hid_t file) {
  const Id root(H5Gopen2(file, "/", H5P_DEFAULT));
  Listing listing;
  listing.add_stored(root, "/");
  listing.add_linked(root, "/", 0);
  return std::move(listing.names);
}

Id open_dataset(hid_t file, const std::optional<std::string>& given, std::string& name) {
  if (given) {
    name = given->starts_with('/') ? *given : "/" + *given;
  } else {
    const Id root(H5Gopen2(file, "/", H5P_DEFAULT));
    Listing listing;
    listing.add_stored(root, "/");
    if (listing.names.empty()) listing.add_linked(root, "/", 0);
    if (listing.names.size() == 1) name = listing.names[0];
  }
  if (!name.empty()) {
    check_links(file, name);
    for (const std::string& path : {name, hidden_path(name)}) {
      if (std::optional<Id> found = try_array(file, path)) return std::move(*found);
    }
  }
  const std::vector<std::string> names = list_arrays(file);
  if (names.empty()) throw DataError("it holds no dataset");
  if (name.empty())
    fail<UsageError>("it has several datasets. Name one of {}.", quoted_list(names));
  // The library then says what is wrong with it.
  if (std::ranges::count(names, name) > 0) return Id(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
  const std::optional<Id> other = try_object(file, name);
  if (other && H5Iget_type(*other) == H5I_DATASET) {
    fail<UsageError>("'{}' is a NetCDF dimension, which has no values. Name one of {}.",
                     printable(given.value_or(name)), quoted_list(names));
  }
  fail<UsageError>("it has no dataset '{}'.{} Name one of {}.", printable(given.value_or(name)),
                   did_you_mean(name, names), quoted_list(names));
}

}  // namespace shardsmith::hdf5
