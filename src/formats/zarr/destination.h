#pragma once

// Putting an array into a store, so that a reader finds the old one or the new.
//
// On a disk, the new folders are staged beside the store and take their place in one rename. An
// object store has no rename. There the shards go under keys that the old array does not use, the
// new document is the commit, and the old keys are removed after it.
//
// Consolidated metadata cannot change in the same step, and a stale copy would describe chunks that
// are gone. So a group does without it meanwhile, and has a marker that says so to a second try.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "formats/zarr/hierarchy.h"
#include "io/replacement.h"

namespace shardsmith::zarr {

class Destination {
 public:
  /// `name` is clean, and empty if the store is to be the array. Throws ConflictError if anything
  /// but an array would be lost, or if the store has another writer. It changes nothing yet.
  Destination(const std::string& path, std::string name, io::Sync sync);

  /// The position is among the shards.
  void write_shard(const Shape& position, std::string_view bytes);
  /// `document` has the default encoding of keys.
  void commit(Document document);

 private:
  void survey();
  void check_replaceable(const std::string& folder) const;
  void begin();
  std::string folder_of(size_t depth) const;
  void write_file(const std::string& path, std::string_view bytes);
  void replace_document(const std::string& folder, const Document& document) const;
  void publish_folder();
  void publish_objects(const Document& document) const;
  void remove_objects(bool of_new_encoding) const;

  std::string root_;
  std::string name_;
  io::Sync sync_;
  /// For the root and each name on the way to the array.
  std::vector<std::string> way_;
  /// Those of the first folders of the way that are there.
  std::vector<Node> groups_;
  std::optional<Node> old_;
  /// Unset in an object store.
  std::optional<io::Replacement> staging_;
  bool has_default_keys_ = true;
  bool has_begun_ = false;
  std::set<std::string> made_folders_;
};

}  // namespace shardsmith::zarr
