#pragma once

#include <string>

#include "pack/rows.h"
#include "pack/settings.h"

namespace shardsmith {

/// Gives columns the types that `--column-type` declares, rejecting rows whose values do not fit.
/// Throws DataError, naming `input`, if no value of a column's type could.
void apply_column_types(Rows& rows, const Settings& settings, const std::string& input);

}  // namespace shardsmith
