#pragma once

#include <string>

namespace shardsmith::io {

/// Puts the local folder `from` in the place of the folder `to`, which ends up in the parent of
/// `from`. That is atomic where the file system can exchange two names, which NFS cannot.
void exchange_folder(const std::string& from, const std::string& to);

}  // namespace shardsmith::io
