#pragma once

// Finding a file's arrays by name, through links and by NetCDF's rules. The caller holds the lock.

#include <optional>
#include <string>
#include <vector>

#include "formats/hdf5/library.h"

namespace shardsmith::hdf5 {

/// The file's own arrays, and then those that it links to in other files. A link that cannot be
/// followed is listed too, so that opening it says why.
std::vector<std::string> list_arrays(hid_t file);

/// Opens the array of the given name or else the only one, and sets `name` to its path. Throws
/// UsageError if that picks none, and DataError for a link that cannot be followed.
Id open_dataset(hid_t file, const std::optional<std::string>& given, std::string& name);

}  // namespace shardsmith::hdf5
