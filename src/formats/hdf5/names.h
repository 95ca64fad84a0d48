#pragma once

// Finding a file's arrays by name, through links and by NetCDF's rules.

#include <optional>
#include <string>
#include <vector>

#include "base/shape.h"
#include "formats/hdf5/metadata/object.h"

namespace shardsmith::hdf5 {

/// The file's own arrays in order of name, and then those that it links to in other files. One that
/// is damaged, or whose link cannot be followed, is listed too, so that opening it says why.
std::vector<std::string> list_arrays(const FilePtr& file);

/// Any object, by its stored path. Throws DataError for a link that cannot be followed.
std::optional<Object> find_object(const FilePtr& file, const std::string& path);

/// The root is "". Throws UsageError if there is no such group.
Attributes group_attributes(const FilePtr& file, const std::string& group);

/// Finds the array of the given name or else the only one, and sets `name` to its path. Throws
/// UsageError if that picks none, and DataError for a link that cannot be followed.
Object find_array(const FilePtr& file, const std::optional<std::string>& given, std::string& name);

}  // namespace shardsmith::hdf5
