#pragma once

#include <string>
#include <vector>

#include "shardsmith/loader.h"

namespace shardsmith {

/// Whether the options ask for batches of tokens.
inline bool makes_windows(const LoaderOptions& options) {
  return options.context || options.packing != "stream";
}

/// Whether they ask for tensors of samples' fields, or for graphs.
inline bool reads_samples(const LoaderOptions& options) {
  return options.graph || options.steps || options.points ||
         (!options.fields.empty() && !makes_windows(options));
}

/// How much of a mix's length an item takes: a window counts its tokens, and a row one.
inline int64_t mix_unit(const LoaderOptions& options) {
  return options.packing == "none" ? 1 : options.context.value_or(1);
}

/// Throws UsageError for options that do not fit each other, or that would have no effect. It reads
/// no row. Whether they fit the columns is for each feed and stage to say.
void check_loader_options(const Dataset& dataset, const LoaderOptions& options,
                          std::vector<std::string>& warnings);

}  // namespace shardsmith
