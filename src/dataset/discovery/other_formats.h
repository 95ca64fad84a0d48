#pragma once

// Formats that shardsmith knows and does not read, so that it can refuse them by name.

#include <span>
#include <string>
#include <string_view>

#include "io/folder.h"

namespace shardsmith {

/// Such as "a VTK file", from a file's extension or its first bytes; empty for any other.
std::string_view other_format_by_extension(std::string_view extension);
std::string_view other_format_by_signature(std::string_view head);

constexpr std::string_view kZarrStore = "a Zarr store";

/// Such as "a Zarr store" for a folder with these entries, which is one thing and not a collection
/// of files; empty for any other.
std::string_view store_format(std::span<const io::Entry> entries);

/// The format, and that it is not read or what does read it.
std::string as_unread(std::string_view format);

/// Throws DataError if the folder is a Delta, Iceberg or Hudi table.
void refuse_logged_table(const std::string& folder, std::span<const io::Entry> entries);

/// Why the files in this folder cannot be read as they are, if it lies within such a table.
std::string enclosing_table_problem(const std::string& folder);

}  // namespace shardsmith
