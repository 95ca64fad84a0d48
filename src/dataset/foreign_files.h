#pragma once

// Other people's Arrow and Parquet files, as `open` and `info` take them.

#include <optional>
#include <span>
#include <string>

#include "dataset/row_store.h"
#include "shardsmith/dataset.h"
#include "shardsmith/inspect.h"

namespace shardsmith {

/// Whether the paths name one of our datasets as its manifest has it, rather than other files or a
/// config that its owner has added to the card.
bool is_one_dataset(std::span<const std::string> paths, const std::optional<std::string>& config);

/// The files of the split and config that the options ask for. Throws as open() does.
StorePtr open_files(std::span<const std::string> paths, const OpenOptions& options);

/// The files of all splits. Of several configs without a default, it takes the first.
DatasetInfo describe_files(std::span<const std::string> paths,
                           const std::optional<std::string>& config);

}  // namespace shardsmith
