#pragma once

// The files that external links, virtual datasets and raw storage name.

#include <string>
#include <vector>

namespace shardsmith::hdf5 {

/// Ends a message about another file that a file in memory or in a store refers to.
constexpr const char* kNeedsLocalFile =
    "which only a local file can do. Open it by a local path, beside that file.";

/// The files that exist among the places where libhdf5 looks for `name`, in its order. `holder` is
/// the file that names it, and `variable` lists folders, in which ${ORIGIN} is the holder's.
std::vector<std::string> files_named(std::string name, const std::string& holder,
                                     const char* variable);

}  // namespace shardsmith::hdf5
