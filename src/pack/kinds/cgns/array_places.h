#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "columns/batch.h"
#include "dataset/manifest.h"

namespace shardsmith {

class WorkFolder;

/// Chooses the one place of each array that a commit brings.
class ArrayPlaces {
 public:
  /// Of several copies the first is kept: one in `published`, which are files of the dataset in
  /// `folder`, or else the first in `blobs`. Staged files that hold others are staged anew.
  ArrayPlaces(const WorkFolder& work, const std::string& folder,
              std::span<const BlobEntry> published, std::span<const BlobEntry> blobs, int threads);

  /// The staged files to publish.
  const std::vector<BlobEntry>& files() const { return files_; }
  /// The size of the arrays in them.
  int64_t bytes() const { return bytes_; }

  /// Writes the places into the samples of staged rows. Thread-safe.
  BatchPtr locate(const BatchPtr& rows) const;

 private:
  struct Place {
    Digest hash;
    int64_t offset;
    /// A position in `paths_`.
    int32_t file;
  };

  size_t find(const Digest& hash) const;
  DataPtr locate(const arrow::ArrayData& samples) const;

  /// In the order of their hashes.
  std::vector<Place> places_;
  std::vector<std::string> paths_;
  std::vector<BlobEntry> files_;
  int64_t bytes_ = 0;
};

}  // namespace shardsmith
