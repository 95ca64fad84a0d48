#pragma once

// Writing a dataset in another tool's layout.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "shardsmith/export.h"
#include "shardsmith/runtime.h"

namespace shardsmith {

struct ExportOptions {
  /// Every split, unless one is named.
  std::optional<std::string> split;
  bool quiet = false;
  ProgressCallback on_progress;
};

/// Writes `<split>_text_document.bin` and `.idx`, Megatron-LM's indexed dataset, into the folder
/// `output`, and returns their paths. It replaces earlier files of those names, and never leaves an
/// index beside tokens that are not its own. Throws as open() does, DataError if there is no column
/// of tokens, and StorageError.
SHARDSMITH_API std::vector<std::string> export_megatron(const std::string& dataset,
                                                        const std::string& output,
                                                        const ExportOptions& options = {});

}  // namespace shardsmith
