#include "formats/hdf5/sources.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "formats/hdf5/other_files.h"
#include "io/folder.h"

namespace shardsmith::hdf5 {
namespace {

constexpr int kDeepestSource = 16;
// How many numbers past the end of a series of sources are tried, to tell its end from a gap.
constexpr int64_t kWidestGap = 16;

// In a source's name, %b stands for the number of a block, and %% for a percent sign.
std::string name_for_block(std::string_view pattern, int64_t block) {
  std::string name;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escaped = pattern[at] == '%' && at + 1 < pattern.size();
    if (is_escaped) ++at;
    name += is_escaped && pattern[at] == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
  }
  return name;
}

std::string prefix_of(hid_t dataset, ssize_t (*get)(hid_t, char*, size_t)) {
  const Id access(H5Dget_access_plist(dataset));
  return text_from([&](char* text, size_t size) { return get(access, text, size); });
}

// Returns the dataset, or else sets `problem`.
std::optional<Id> open_source(hid_t dataset, const std::string& file, const std::string& name,
                              std::string& problem) {
  Id holder(H5Iget_file_id(dataset));
  if (file != ".") {
    problem = is_in_memory(dataset) ? kNeedsLocalFile : "which is gone. Restore it.";
    if (is_in_memory(dataset)) return std::nullopt;
    const Id access(H5Fget_access_plist(holder));
    hid_t opened = H5I_INVALID_HID;
    for (const std::string& place : files_named(file, file_name(dataset), "HDF5_VDS_PREFIX",
                                                prefix_of(dataset, H5Pget_virtual_prefix))) {
      if (opened >= 0) break;
      opened = H5Fopen(place.c_str(), H5F_ACC_RDONLY, access);
      if (opened < 0) problem = "which cannot be opened: " + printable(last_error());
    }
    if (opened < 0) return std::nullopt;
    holder = Id(opened);
  }
  const hid_t source = H5Dopen2(holder, name.c_str(), H5P_DEFAULT);
  problem = "and that file has no such dataset. Restore it.";
  return source < 0 ? std::nullopt : std::optional(Id(source));
}

void check_raw_files(hid_t dataset, hid_t properties) {
  const int count = checked(H5Pget_external_count(properties));
  if (count == 0) return;
  const std::string prefix = prefix_of(dataset, H5Pget_efile_prefix);
  int64_t left = volume(shape_of(Id(H5Dget_space(dataset))),
                        static_cast<int64_t>(H5Tget_size(Id(H5Dget_type(dataset)))));
  for (int i = 0; i < count && left > 0; ++i) {
    std::array<char, 4097> name{};
    off_t offset = 0;
    hsize_t room = 0;
    checked(H5Pget_external(properties, i, name.size() - 1, name.data(), &offset, &room));
    const auto bytes = static_cast<int64_t>(std::min<hsize_t>(room, left));
    left -= bytes;
    const std::string path = name[0] == '/' ? name.data() : io::join(prefix, name.data());
    const io::Status status = io::local_storage().status(path);
    if (status.kind != io::Kind::kFile) {
      fail<DataError>(
          "its values lie in the raw file {}, which is not found. Restore it, or name its folder "
          "in HDF5_EXTFILE_PREFIX.",
          printable(name.data(), 1000));
    }
    if (offset < 0 || status.size - offset < bytes)
      fail<DataError>("its values lie in the raw file {}, which is cut off",
                      printable(name.data(), 1000));
  }
}

// The blocks of a selection that is unlimited along one axis.
struct Series {
  size_t axis;
  int64_t start;
  int64_t stride;
};

std::optional<Series> series_of(hid_t selection) {
  if (H5Sget_select_type(selection) != H5S_SEL_HYPERSLABS ||
      H5Sis_regular_hyperslab(selection) <= 0) {
    return std::nullopt;
  }
  std::array<hsize_t, H5S_MAX_RANK> start{};
  std::array<hsize_t, H5S_MAX_RANK> stride{};
  std::array<hsize_t, H5S_MAX_RANK> count{};
  std::array<hsize_t, H5S_MAX_RANK> block{};
  checked(
      H5Sget_regular_hyperslab(selection, start.data(), stride.data(), count.data(), block.data()));
  for (size_t axis = 0; axis < count.size(); ++axis) {
    if (count[axis] != H5S_UNLIMITED && block[axis] != H5S_UNLIMITED) continue;
    return Series{axis, static_cast<int64_t>(start[axis]),
                  std::max<int64_t>(static_cast<int64_t>(stride[axis]), 1)};
  }
  return std::nullopt;
}

std::pair<Shape, Shape> corners_of(hid_t selection) {
  std::vector<hsize_t> first(checked(H5Sget_simple_extent_ndims(selection)));
  std::vector<hsize_t> last(first.size());
  if (!first.empty()) checked(H5Sget_select_bounds(selection, first.data(), last.data()));
  return {{first.begin(), first.end()}, {last.begin(), last.end()}};
}

// Whether a source of this shape has all that a mapping of `count` items takes from it.
bool is_large_enough(const Shape& shape, hid_t taken, int64_t count) {
  if (H5Sget_select_type(taken) == H5S_SEL_ALL) return volume(shape) >= count;
  const Shape last = corners_of(taken).second;
  return std::ranges::equal(last, shape, std::less());
}

}  // namespace

class Sources::Search {
 public:
  std::vector<Part> parts_of(hid_t dataset, int depth) {
    const Id properties(H5Dget_create_plist(dataset));
    check_raw_files(dataset, properties);
    if (H5Pget_layout(properties) != H5D_VIRTUAL) return {};
    if (depth == kDeepestSource)
      fail<DataError>("its virtual sources form a loop, or are nested {} deep", kDeepestSource);
    const Shape shape = shape_of(Id(H5Dget_space(dataset)));
    size_t count = 0;
    checked(H5Pget_virtual_count(properties, &count));
    std::vector<Part> parts;
    for (size_t i = 0; i < count; ++i) add_mapping({dataset, properties, i, depth}, shape, parts);
    return parts;
  }

 private:
  struct Mapping {
    hid_t dataset;
    hid_t properties;
    size_t number;
    int depth;
  };
  struct Found {
    Shape shape;
    std::vector<std::string> files;
  };

  void add_mapping(const Mapping& mapping, const Shape& shape, std::vector<Part>& parts) {
    const auto pattern = [&](ssize_t (*get)(hid_t, size_t, char*, size_t)) {
      return text_from([&](char* text, size_t size) {
        return get(mapping.properties, mapping.number, text, size);
      });
    };
    const std::string file = pattern(H5Pget_virtual_filename);
    const std::string name = pattern(H5Pget_virtual_dsetname);
    const auto names_at = [&](int64_t block) {
      return std::pair(name_for_block(file, block), name_for_block(name, block));
    };
    const Id place(H5Pget_virtual_vspace(mapping.properties, mapping.number));
    const std::optional<Series> series = series_of(place);
    if (!series) {
      const int64_t items = checked(H5Sget_select_npoints(place));
      if (items == 0) return;
      const Found& found = find(mapping, names_at(0));
      const Id taken(H5Pget_virtual_srcspace(mapping.properties, mapping.number));
      if (!is_large_enough(found.shape, taken, items))
        refuse(names_at(0), "which is smaller than the part that is taken from it");
      auto [first, last] = corners_of(place);
      parts.push_back({std::move(first), std::move(last), found.files});
      return;
    }
    const bool is_numbered = names_at(0) != names_at(1);
    const int64_t length = std::max<int64_t>(shape.at(series->axis) - series->start, 1);
    const int64_t blocks = is_numbered ? divide_up(length, series->stride) : 1;
    for (int64_t block = 0; block < blocks; ++block) {
      Part part{Shape(shape.size()), shape, find(mapping, names_at(block)).files};
      part.first[series->axis] = series->start + (block * series->stride);
      parts.push_back(std::move(part));
    }
    // libhdf5 ends the dataset at the first source that is missing.
    for (int64_t block = blocks + 1; is_numbered && block <= blocks + kWidestGap; ++block) {
      std::string problem;
      if (open_source(mapping.dataset, names_at(block).first, names_at(block).second, problem))
        find(mapping, names_at(blocks));
    }
  }

  using Names = std::pair<std::string, std::string>;

  [[noreturn]] static void refuse(const Names& names, std::string_view problem) {
    fail<DataError>("it takes values from {}{}, {}",
                    names.first == "." ? "" : printable(names.first, 1000) + ":",
                    printable(names.second), problem);
  }

  const Found& find(const Mapping& mapping, const Names& names) {
    const std::pair key(file_name(mapping.dataset), names);
    if (const auto known = found_.find(key); known != found_.end()) return known->second;
    std::string problem;
    const std::optional<Id> source =
        open_source(mapping.dataset, names.first, names.second, problem);
    if (!source) refuse(names, problem);
    std::set<std::string> files;
    if (!is_in_memory(*source)) files.insert(file_name(*source));
    for (const Part& part : parts_of(*source, mapping.depth + 1))
      files.insert(part.files.begin(), part.files.end());
    return found_[key] = {shape_of(Id(H5Dget_space(*source))), {files.begin(), files.end()}};
  }

  std::map<std::pair<std::string, Names>, Found> found_;
};

Sources::Sources(hid_t dataset) : unread_(Search().parts_of(dataset, 0)) {}

void Sources::confirm(const Shape& origin, const Shape& extents) {
  const auto was_read = [&](const Part& part) {
    for (size_t axis = 0; axis < std::min(part.first.size(), extents.size()); ++axis) {
      if (part.last[axis] < origin[axis] || part.first[axis] >= origin[axis] + extents[axis])
        return false;
    }
    return true;
  };
  for (const Part& part : std::views::filter(unread_, was_read)) {
    for (const std::string& file : part.files) {
      if (!io::exists(file))
        fail<DataError>("it takes values from {}, which is gone. Restore it.",
                        printable(file, 1000));
      try {
        io::map_file(file);
      } catch (const StorageError& error) {
        fail<StorageError>(
            "{}. A virtual dataset keeps each of its source files open; `ulimit -n` sets how many "
            "may be.",
            error.what());
      }
    }
  }
  std::erase_if(unread_, was_read);
}

}  // namespace shardsmith::hdf5
