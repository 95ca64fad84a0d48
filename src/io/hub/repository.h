#pragma once

#include <memory>

#include "io/hub/location.h"
#include "io/hub/tree.h"
#include "io/web/web_file.h"

namespace shardsmith::io::hub {

/// A dataset on the Hub, and in its local cache, as the environment says they are.
class Repository {
 public:
  explicit Repository(const Location& place);

  /// With `is_fresh` the Hub is asked what a branch or a tag is now, unless it just was.
  std::string commit(bool is_fresh = false) const;
  /// It is listed once for the process.
  std::shared_ptr<const Tree> tree() const;

  /// The file in the local cache, or nothing.
  std::string cached_file(const Status& known) const;
  /// Throws StorageError when offline.
  web::WebFile remote_file() const;

 private:
  web::WebFile at_endpoint(const std::string& path, std::string task) const;
  std::string find_commit() const;
  Tree list_remote(const std::string& commit) const;
  [[noreturn]] void fail_unlisted(const std::string& commit) const;
  std::string shown() const { return "hf://datasets/" + place_.repository; }

  Location place_;
  std::string endpoint_;
  std::string cache_;
  bool is_offline_;
};

}  // namespace shardsmith::io::hub
