#pragma once

// What shardsmith.compat needs for PLAID's preprocessing. It is not installed, and may change.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardsmith/sample.h"

namespace shardsmith::compat {

/// One path's values at all times of a sample, side by side as PLAID keeps them.
struct PlaidValue {
  /// In NumPy's notation; empty for strings.
  std::string dtype;
  Shape shape;
  /// In C order.
  std::shared_ptr<arrow::Buffer> bytes;
  std::vector<std::string> strings;
};

/// A path, or with `_times` added its triples of time, start and end.
struct PlaidFeature {
  std::string path;
  /// "string" for text, and empty if no sample has a value.
  std::string dtype;
  int64_t rank = 0;
  /// How many have it.
  int64_t samples = 0;
  /// Both are empty unless every sample has the same.
  std::string hash;
  std::optional<PlaidValue> value;
};

struct PlaidSurvey {
  int64_t samples = 0;
  std::map<std::string, std::string> labels;
  /// The labels' paths as they were met.
  std::vector<std::string> order;
  std::vector<PlaidFeature> features;
};

/// Does the job of PLAID's preprocessing for one split, in one pass. Throws DataError, naming a
/// path whose label, kind of value or rank differs between samples.
SHARDSMITH_API PlaidSurvey survey_for_plaid(const SampleProducer& samples);

}  // namespace shardsmith::compat
