// Sources that find samples themselves. Each chunk is one sample, or part of one.
#pragma once

#include <memory>

#include "pack/kinds/cgns/sample_parts.h"
#include "pack/kinds/shared.h"
#include "simulation/plaid/metadata.h"

namespace shardsmith {

inline SampleParts* sample_in(const Rows& rows) {
  return static_cast<SampleParts*>(rows.parts.get());
}

bool is_cgns_output(std::string_view column);
std::unique_ptr<Recipe> cgns_recipe(const RecipeContext& context);

/// A CGNS file, a folder of them, or a PLAID dataset.
std::unique_ptr<Source> sample_path_source(const InputFile& input, const SourceContext& context);
std::unique_ptr<Source> sample_program_source(const InputFile& input);

/// `row` may be null or lack `id`. `line` counts the input's samples from 1.
Chunk sample_chunk(int64_t line, std::string_view id, const BatchPtr& row, std::string split,
                   std::vector<SamplePart> parts, plaid::MetadataPtr metadata = nullptr);
Chunk rejected_sample(int64_t line, std::string id, std::string reason);

}  // namespace shardsmith
