#pragma once

#include "formats/numpy/dtype.h"

namespace shardsmith::hdf5 {

/// Converts in place, by libhdf5's rules and under its lock. There must be room for the larger of
/// the two types. Throws DataError if it has no rule.
void convert_items(const Dtype& from, const Dtype& to, int64_t count, char* items);

}  // namespace shardsmith::hdf5
