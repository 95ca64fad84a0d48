#pragma once

// What a pack or an edit does before it changes a dataset.

#include "base/warnings.h"
#include "dataset/dataset_folder.h"
#include "io/file_lock.h"

namespace shardsmith {

/// Throws ConflictError if another writer has the lock, unless it `waits`.
io::FileLock lock_for_writing(const DatasetFolder& folder, Warnings& warnings, bool waits = false);

/// The newest manifest, whose commit is finished first if that was cut short. It needs the lock.
Manifest finished_manifest(const DatasetFolder& folder, Warnings& warnings);

}  // namespace shardsmith
