#pragma once

// Names: looking at them, and changing them so that a crash leaves the old state or the new.
// Every failure is a StorageError that names the path.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"

namespace shardsmith::io {

std::string join(std::string_view folder, std::string_view name);
std::string parent_of(std::string_view path);
std::string name_of(std::string_view path);
/// Absolute, with links resolved as far as the path exists.
inline std::string canonical(const std::string& path) { return storage_of(path).canonical(path); }

/// Follows links. A path that cannot name anything is missing; one that may not be seen throws.
Status status(const std::string& path);
inline bool exists(const std::string& path) { return status(path).kind != Kind::kMissing; }

/// For what a reader can do without: these take a denial for absence.
bool is_seen(const std::string& path);
bool is_file(const std::string& path);

/// A folder's entries in byte order, with links followed. A missing folder has none.
std::vector<Entry> list(const std::string& folder);

/// Hidden files, and the litter that archivers and cluster tools leave.
bool is_litter(std::string_view name);

/// The paths that match, in byte order. `**` stands for any number of folders.
std::vector<std::string> glob(const std::string& pattern);

/// A new name in the local folder for temporary files.
std::string temporary_path();
/// A new local name, in `folder` if a file can be renamed there, and otherwise as above.
std::string scratch_path_for(const std::string& folder);

inline void make_folders(const std::string& path) { storage_of(path).make_folders(path); }
/// Forces a file's contents, or a folder's names, to the disk.
void sync_path(const std::string& path, Sync sync);
/// Forces to the disk the names that lead to a path, whoever made them and whenever.
void sync_way_to(const std::string& path, Sync sync);

void rename(const std::string& from, const std::string& to);

/// Renames a file or, if `to` lies on another disk, copies it there under a hidden name and renames
/// that. `from` then stays, since it may be removed only once the folder of `to` is synced.
void move_or_copy(const std::string& from, const std::string& to, Sync sync);

/// Writes `scratch` and renames it over `path`, which is durable on return.
void replace_file(const std::string& path, std::string_view contents, const std::string& scratch,
                  Sync sync);

/// The same, but it returns false, and leaves `path` alone, if that exists. The new name is durable
/// only once its folder is synced. A store is written directly, since writers might share
/// `scratch`: see Storage::put_if_absent.
[[nodiscard]] bool create_if_absent(const std::string& path, std::string_view contents,
                                    const std::string& scratch, Sync sync);

/// None of these minds a path that is already gone.
inline void remove_file(const std::string& path) { storage_of(path).remove_file(path); }
inline void remove_folder_if_empty(const std::string& path) {
  storage_of(path).remove_folder_if_empty(path);
}
inline void remove_tree(const std::string& path) { storage_of(path).remove_tree(path); }

}  // namespace shardsmith::io
