// What PLAID kept beside the meshes before version 0.1.10.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/hash.h"
#include "base/warnings.h"
#include "columns/batch.h"

namespace shardsmith::plaid {

/// One row with a sample's scalars, and with `<name>` and `<name>_times` for each time series. Null
/// if it has none. The files' bytes go into the digest. Throws DataError.
BatchPtr legacy_columns(const std::string& sample_folder, Hasher& digest);

struct LegacySplits {
  std::map<double, std::string> by_number;

  std::optional<std::string> of(std::optional<double> number) const;
};

/// Empty, with a warning, if a sample is in several splits.
LegacySplits legacy_splits(const std::string& folder, Warnings& warnings);

}  // namespace shardsmith::plaid
