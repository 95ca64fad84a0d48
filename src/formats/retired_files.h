#pragma once

// An edit puts aside the files that only earlier revisions have, also while others read them.

#include <string>

#include "io/file_bytes.h"

namespace shardsmith {

constexpr std::string_view kRetiredFolder = ".shardsmith/retired";

/// From a file's path within its dataset to its path there once it is retired.
std::string retired_path(std::string_view path, std::string_view checksum);

/// Opens any file. If it is a dataset's blob, it is also read where it may have been retired to,
/// or where the commit that has staged it moves it.
io::FileBytes open_maybe_retired(const std::string& path);

}  // namespace shardsmith
