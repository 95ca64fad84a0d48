#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardsmith/export.h"
#include "shardsmith/pack.h"

namespace shardsmith::compat {

struct MakeArrowOptions {
  /// The CSV's rows from `start_id` up to `end_id` are packed; a negative end means all the rest.
  int64_t start_id = 0;
  int64_t end_id = -1;
  int threads = 0;
  ProgressCallback on_progress;
};

/// Does the job of HunyuanDiT's csv2arrow.py: packs a CSV's `img_path` and `text_zh` into
/// `00000.arrow`, `00001.arrow`, ... directly in `dataset_root`. Rows that the folder already holds
/// are left alone, and calls on one folder wait for each other. Throws as pack_images does.
SHARDSMITH_API PackSummary make_arrow(const std::string& csv_root, const std::string& dataset_root,
                                      const MakeArrowOptions& options = {});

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
