#pragma once

#include <cstdint>
#include <string>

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

}  // namespace shardsmith::compat
