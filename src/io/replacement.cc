#include "io/replacement.h"

#include "base/fail.h"
#include "base/hash.h"
#include "base/text.h"

namespace shardsmith::io {

Replacement::Replacement(const std::string& path, Sync sync, Kind kind) : sync_(sync), kind_(kind) {
  const std::string name = printable(path, 1000);
  if (path.empty() || path.find('\0') != std::string::npos)
    fail<UsageError>("'{}' is not a path", name);
  path_ = canonical(path);
  if (const Kind found = status(path_).kind; found != kind && found != Kind::kMissing) {
    fail<ConflictError>("{} is in the way, and is not a {}", name,
                        kind == Kind::kFile ? "file" : "folder");
  }
  if (capabilities(path_).renames && status(parent_of(path_)).kind != Kind::kFolder) {
    fail<NotFoundError>("cannot write {}: its folder does not exist", name);
  }
  stem_ = join(parent_of(path_), fmt::format(".shardsmith-{:016x}", hash64(name_of(path_))));
  if (capabilities(path_).locks) {
    std::optional<FileLock> lock = FileLock::try_acquire(stem_ + ".lock");
    if (!lock) fail<ConflictError>("another program is writing {}. Wait for it to end.", name);
    lock_.emplace(std::move(*lock));
  }
  const bool is_alone = lock_ && lock_->is_exclusive();
  staged_ =
      (is_alone ? stem_ : join(parent_of(path_), "." + name_of(temporary_path()))) + ".staged";
  if (is_alone) clear();
}

Replacement::~Replacement() {
  try {
    clear();
    if (lock_) remove_file(stem_ + ".lock");
  } catch (const std::exception&) {
    return;  // The next writer clears what is left.
  }
}

void Replacement::clear() const {
  kind_ == Kind::kFile ? remove_file(staged_) : remove_tree(staged_);
}

void Replacement::publish() {
  rename(staged_, path_);
  try {
    sync_path(parent_of(path_), sync_);
  } catch (const StorageError&) {
    // A folder that stayed would be in the way of the next try.
    if (kind_ == Kind::kFolder) rename(path_, staged_);
    throw;
  }
}

bool Replacement::set_aside() const {
  if (!exists(path_)) return false;
  rename(path_, stem_ + ".old");
  return true;
}

void Replacement::publish_with(Replacement& index) {
  const bool had_index = index.set_aside();
  std::optional<bool> had_file;
  try {
    sync_path(parent_of(path_), sync_);
    had_file = set_aside();
    publish();
    rename(index.staged_, index.path_);
  } catch (const StorageError&) {
    if (had_file == true) rename(stem_ + ".old", path_);
    if (had_file == false) remove_file(path_);
    sync_path(parent_of(path_), sync_);
    if (had_index) rename(index.stem_ + ".old", index.path_);
    throw;
  }
  remove_file(stem_ + ".old");
  remove_file(index.stem_ + ".old");
  sync_path(parent_of(path_), sync_);
}

}  // namespace shardsmith::io
