#include "pack/writer_lock.h"

#include <thread>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "dataset/transaction.h"

namespace shardsmith {

io::FileLock lock_for_writing(const DatasetFolder& folder, Warnings& warnings, bool waits) {
  io::make_folders(folder.private_folder());
  while (true) {
    if (auto lock = io::FileLock::try_acquire(folder.private_file("lock"))) {
      if (!lock->is_exclusive()) {
        warnings.add(folder.name() +
                     " lies on a file system without locks. Run one pack or edit at a time in it.");
      }
      return std::move(*lock);
    }
    if (!waits) {
      fail<ConflictError>("another pack or edit is writing to {}. Wait for it to end.",
                          folder.name());
    }
    std::this_thread::sleep_for(kHeartbeatInterval);
    heartbeat();
  }
}

Manifest finished_manifest(const DatasetFolder& folder, Warnings& warnings) {
  Manifest manifest = folder.manifest();
  if (io::exists(folder.work_folder(manifest.revision)))
    finish_transaction(folder, manifest, io::Sync::kYes, warnings);
  return manifest;
}

}  // namespace shardsmith
