#pragma once

// Which bytes of arrays in a memory map some rows take.

#include <vector>

#include "columns/cells.h"
#include "io/read_ahead.h"

namespace shardsmith {

/// The rows' validity, and their offsets or their values of a fixed width.
void add_own_buffers(const Run& run, io::MappedReads& reads);

/// Everything that a gather of the runs reads. It waits for each level of offsets.
void add_runs(std::vector<Run> runs, io::MappedReads& reads);

/// The first and last offsets of an array and its children, which Arrow's quick validation reads.
void add_offsets_ends(const arrow::ArrayData& array, io::MappedReads& reads);

}  // namespace shardsmith
