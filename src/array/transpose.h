#pragma once

#include "array/store.h"

namespace shardsmith {

/// Copies a selection whose items lie close together along one axis and go close together along
/// another, as Fortran's order does. Returns false, having done nothing, for any other.
bool copy_transposed(const ArrayStore::Strided& items, int64_t item_bytes,
                     const Selection& selection, char* out, int threads);

}  // namespace shardsmith
