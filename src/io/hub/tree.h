#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/storage.h"

namespace shardsmith::io::hub {

/// The files of one commit. A file's tag is the name of its blob in the Hub's local cache.
class Tree {
 public:
  /// Both throw DataError for a listing that is damaged, or passes the limit of 4 million files.
  /// A page of the API's.
  void add_page(std::string_view json);
  /// What huggingface_hub keeps in `trees/`.
  void add_cached(std::string_view json);

  Status status(const std::string& path) const;
  std::vector<Entry> list(const std::string& folder) const;

 private:
  void add(std::string path, int64_t size, std::string tag);

  std::map<std::string, Status> files_;
};

}  // namespace shardsmith::io::hub
