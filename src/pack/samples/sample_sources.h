// Sources that find samples themselves. Each chunk is one sample, or part of one.
#pragma once

#include <memory>

#include "pack/samples/sample_parts.h"
#include "pack/sources/source.h"
#include "simulation/plaid/metadata.h"

namespace shardsmith {

/// A CGNS file, a folder of them, or a PLAID dataset.
std::unique_ptr<Source> sample_path_source(const InputFile& input, const SourceContext& context);
std::unique_ptr<Source> sample_program_source(const InputFile& input);

/// `row` may be null or lack `id`. `line` counts the input's samples from 1.
Chunk sample_chunk(int64_t line, std::string_view id, const BatchPtr& row, std::string split,
                   std::vector<SamplePart> parts, plaid::MetadataPtr metadata = nullptr);
Chunk rejected_sample(int64_t line, std::string id, std::string reason);

}  // namespace shardsmith
