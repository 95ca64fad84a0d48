#pragma once

// Other people's Arrow and Parquet files, as `open` and `info` take them.

#include <span>
#include <string>
#include <vector>

#include "base/warnings.h"
#include "dataset/catalog.h"
#include "dataset/outside_columns.h"

namespace shardsmith {

struct ForeignFiles {
  /// A file that is in no split has an empty one.
  Catalog catalog;
  std::vector<OutsideValues> outside;
  arrow::FieldVector partition_fields;
  /// Of the card, and the one of them that was read.
  std::vector<std::string> configs;
  std::string config;
  /// Unset unless a column names blobs.
  BlobFinder find_blob;

  StorePtr store() &&;
};

/// Whether the paths name one of our datasets as its manifest has it, rather than other files or a
/// config that its owner has added to the card.
bool is_one_dataset(std::span<const std::string> paths, const std::optional<std::string>& config);

/// The files of the split and config that the options ask for. Throws as open() does.
ForeignFiles open_files(std::span<const std::string> paths, const OpenOptions& options,
                        Warnings& warnings);

/// The files of all splits. Of several configs without a default, it takes the first. `slow` is as
/// in survey_files.
ForeignFiles describe_files(std::span<const std::string> paths,
                            const std::optional<std::string>& config, Warnings& warnings,
                            std::vector<std::string>& slow);

}  // namespace shardsmith
