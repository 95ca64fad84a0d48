#pragma once

#include <span>

#include "pack/appending/history.h"

namespace shardsmith {

/// Throws InputChanged if an array that a packed list names no longer has the shape and dtype that
/// it was packed with. One that is gone is no change.
void check_listed_arrays(std::span<const InputFile> inputs, std::span<const InputEntry> entries,
                         const KeptVersion& kept, const SourceContext& context);

}  // namespace shardsmith
