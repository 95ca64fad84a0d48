#pragma once

#include "pack/inputs.h"
#include "pack/rows.h"

namespace shardsmith {

/// Throws UsageError if another option needs a column that `--expand-json` replaces.
void check_expanded_columns(const Settings& settings);

/// Replaces each column that `--expand-json` names by a column for each key of its objects, and
/// rejects rows that have other text there. Throws DataError for a key whose values no type holds,
/// and with `starts_input` for a column that is missing.
void expand_json(Rows& rows, const InputFile& input, const Settings& settings, bool starts_input);

}  // namespace shardsmith
