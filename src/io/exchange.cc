#include "io/exchange.h"

#include <fcntl.h>

#include <cstdio>

#include "io/folder.h"
#include "io/system_error.h"

namespace shardsmith::io {

void exchange_folder(const std::string& from, const std::string& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_EXCHANGE) == 0) return;
  if (errno != EINVAL && errno != ENOSYS) fail_system("move a folder to", to);
  const std::string aside = from + ".old";
  rename(to, aside);
  try {
    rename(from, to);
  } catch (const StorageError&) {
    rename(aside, to);
    throw;
  }
}

}  // namespace shardsmith::io
