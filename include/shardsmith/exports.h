#pragma once

// Writing a dataset in another tool's layout.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardsmith/buckets.h"
#include "shardsmith/export.h"
#include "shardsmith/runtime.h"

namespace shardsmith {

class Dataset;

struct ExportOptions {
  /// Every split, unless one is named.
  std::optional<std::string> split;
  bool quiet = false;
  ProgressCallback on_progress;
  /// Is told what the other tool will not give back as it is.
  std::function<void(const std::string&)> on_warning;
  /// For PLAID's infos.yaml.
  std::string owner = "unknown";
  std::string license = "unknown";
};

/// Writes `<split>_text_document.bin` and `.idx`, Megatron-LM's indexed dataset, into the folder
/// `output`, and returns their paths. It replaces earlier files of those names, and never leaves an
/// index beside tokens that are not its own. Throws as open() does, DataError if there is no column
/// of tokens, and StorageError. It warns of a loss mask, for which the layout has no place.
SHARDSMITH_API std::vector<std::string> export_megatron(const std::string& dataset,
                                                        const std::string& output,
                                                        const ExportOptions& options = {});

/// The same for the rows of any dataset or view, in their order. The files are named after
/// `options.split`, else after the one split that all rows come from, else "train".
SHARDSMITH_API std::vector<std::string> export_megatron(const Dataset& rows,
                                                        const std::string& output,
                                                        const ExportOptions& options = {});

/// Writes a dataset of samples as the new folder `output`, in the layout of PLAID's `hf_datasets`
/// back end. Throws as open() does, DataError naming a path that PLAID cannot hold, ConflictError
/// if the folder holds anything, and StorageError. The folder appears whole or not at all.
SHARDSMITH_API void export_plaid(const std::string& dataset, const std::string& output,
                                 const ExportOptions& options = {});

/// The same as CGNS files in HDF5: a folder for each split, with a file or a folder of steps for
/// each sample, and a table of the other columns.
SHARDSMITH_API void export_cgns(const std::string& dataset, const std::string& output,
                                const ExportOptions& options = {});

struct IndexKitsOptions {
  /// With any, a bucket index is written too.
  std::vector<Bucket> buckets;
  /// Images with a shorter side are left out.
  int64_t min_size = 0;
  /// Whether only the first image with each MD5 is listed.
  bool unique = false;
};

/// Writes HunyuanDiT's index `<split>.json`, and `<split>_buckets.json` with its `.index.npz`, into
/// the folder `output`, and returns their paths. They name the shards by absolute paths. Throws as
/// open() does, DataError for a dataset that IndexKits cannot read, and StorageError.
SHARDSMITH_API std::vector<std::string> export_indexkits(const std::string& dataset,
                                                         const std::string& output,
                                                         const ExportOptions& options = {},
                                                         const IndexKitsOptions& index = {});

}  // namespace shardsmith
