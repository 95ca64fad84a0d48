#include "io/replacement.h"

#include <random>

#include "base/fail.h"
#include "base/text.h"
#include "io/folder.h"

namespace shardsmith::io {

Replacement::Replacement(const std::string& path, Sync sync) : sync_(sync) {
  const std::string name = printable(path, 1000);
  if (path.empty() || path.find('\0') != std::string::npos)
    fail<UsageError>("'{}' is not a path", name);
  path_ = canonical(path);
  if (const Kind kind = status(path_).kind; kind != Kind::kFile && kind != Kind::kMissing) {
    fail<ConflictError>("{} is in the way, and is not a file", name);
  }
  if (status(parent_of(path_)).kind != Kind::kFolder) {
    fail<NotFoundError>("cannot write {}: its folder does not exist", name);
  }
  std::random_device random;
  staged_ =
      join(parent_of(path_), fmt::format(".shardsmith-{:08x}{:08x}.staged", random(), random()));
}

Replacement::~Replacement() {
  try {
    remove_file(staged_);
  } catch (const std::exception&) {
    return;  // The failure that led here is the one to report.
  }
}

void Replacement::publish() {
  rename(staged_, path_);
  sync_path(parent_of(path_), sync_);
}

}  // namespace shardsmith::io
