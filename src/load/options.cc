#include "load/options.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "load/phase_order.h"

namespace shardsmith {
namespace {

void check_choice(const char* option, const std::string& value,
                  const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, value) > 0) return;
  fail<UsageError>("{} is one of {}, not '{}'", option, quoted_list(choices), printable(value));
}

void check_option_values(const LoaderOptions& options) {
  check_choice("packing", options.packing, {"stream", "whole", "none"});
  check_choice("style", options.style, {"shifted", "transformers"});
  check_choice("overlong", options.overlong, {"error", "cut", "drop"});
  check_choice("on_error", options.on_error, {"raise", "replace"});
  if (options.context && (*options.context < 1 || *options.context > INT32_MAX)) {
    throw UsageError("context must be from 1 to 2^31 - 1");
  }
  if (options.pool_bytes.value_or(1) < 1) throw UsageError("pool must be at least 1 byte");
  if (options.steps.value_or(1) < 1 || options.points.value_or(1) < 1) {
    throw UsageError("steps and points must be at least 1");
  }
}

// The first that is given of those that need a batch of rows, or null.
const char* option_for_rows(const LoaderOptions& options) {
  if (options.decode) return "decode";
  if (!options.buckets.empty()) return "buckets";
  if (!options.crop.empty()) return "crop";
  if (options.graph) return "graph";
  if (options.steps) return "steps";
  if (options.points) return "points";
  return options.normalize.empty() ? nullptr : "normalize";
}

void check_token_options(const LoaderOptions& options) {
  if (const char* const other = option_for_rows(options);
      other != nullptr && makes_windows(options)) {
    fail<UsageError>(
        "{0} and {1} exclude each other: {0} makes batches of tokens, and {1} is for rows",
        options.context ? "context" : "packing", other);
  }
  if (!options.context && options.packing == "whole")
    throw UsageError("packing=\"whole\" needs context");
  if (!makes_windows(options) && options.style != "shifted")
    throw UsageError("style is for tokens, so it needs context or packing=\"none\"");
  if (!makes_windows(options) && options.crop.empty() && !options.pad.empty()) {
    throw UsageError("pad is for tokens or crops, so it needs context, packing=\"none\" or crop");
  }
  if (options.overlong != "error" && (options.packing == "stream" || !options.context)) {
    throw UsageError("overlong needs context, and packing=\"whole\" or \"none\"");
  }
  if (options.group_by_length && options.packing != "none") {
    throw UsageError("group_by_length needs packing=\"none\"");
  }
}

void check_row_options(const LoaderOptions& options) {
  if (options.min_size != 0 && options.buckets.empty()) throw UsageError("min_size needs buckets");
  if (options.on_error != "raise" && !options.decode)
    throw UsageError("on_error is for images, and needs decode");
  if (options.foreground && options.crop.empty()) throw UsageError("foreground needs crop");
  if (options.graph && options.points)
    throw UsageError("graph takes whole meshes, so it excludes points");
}

void check_order_options(const Dataset& dataset, const LoaderOptions& options,
                         std::vector<std::string>& warnings) {
  const bool has_phases = is_phased_mix(dataset);
  if (has_phases && (!options.buckets.empty() || options.group_by_length)) {
    throw UsageError("a mix with phases goes with neither buckets nor group_by_length");
  }
  if (!has_phases && dataset.store()->has_phases() && options.shuffle) {
    warnings.emplace_back(
        "this is a view of a mix with phases, so the loader shuffles all its phases together. Make "
        "the views of the mix's sources instead, or give shuffle=False.");
  }
  if (!options.pool_bytes) return;
  if (options.block != 1 || !options.buckets.empty()) {
    throw UsageError("pool goes with neither block nor buckets");
  }
  if (options.group_by_length || has_phases) {
    throw UsageError(
        "pool goes with neither group_by_length nor a mix with phases. If the files are slow to "
        "shuffle, convert them with `shardsmith pack table`.");
  }
}

// These do no harm, and come about when several loaders share their options.
void warn_of_unused_options(const LoaderOptions& options, std::vector<std::string>& warnings) {
  if (options.block > 1 && !options.shuffle)
    warnings.emplace_back("block has no effect with shuffle=False");
  if (options.pool_bytes && !options.shuffle)
    warnings.emplace_back("pool has no effect with shuffle=False, which decodes each page once");
  if (options.context && options.packing == "stream" && options.pad.contains("input_ids"))
    warnings.emplace_back("pad has no effect on input_ids, since a stream has no padding");
  if (options.decode && options.decode->size && options.decode->size != Decode().size &&
      !options.buckets.empty()) {
    warnings.emplace_back("Decode's size has no effect with buckets, which give their own sizes");
  }
}

}  // namespace

void check_loader_options(const Dataset& dataset, const LoaderOptions& options,
                          std::vector<std::string>& warnings) {
  check_option_values(options);
  check_token_options(options);
  check_row_options(options);
  check_order_options(dataset, options, warnings);
  warn_of_unused_options(options, warnings);
}

}  // namespace shardsmith
