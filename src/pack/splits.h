#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pack/rows.h"
#include "pack/settings.h"

namespace shardsmith {

/// The text by which a valid value of any type but a nested one is an id.
std::string id_text(const arrow::ArrayData& ids, int64_t row);

struct SplitRows {
  std::string split;
  BatchPtr batch;
  std::vector<int64_t> lines;
};

/// Deals the rows out to their splits, by the settings' shares and `id_column`. A row without an id
/// is added to the rejects.
std::vector<SplitRows> deal(Rows& rows, const Settings& settings, const std::string& id_column,
                            bool takes_empty_ids);

}  // namespace shardsmith
