#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "columns/byte_sink.h"

namespace parquet {
class ColumnDescriptor;
}

namespace shardsmith::pages {

/// What decoding needs to know of one leaf column.
struct Leaf {
  const parquet::ColumnDescriptor* descriptor;
  int max_repetition;
  int max_definition;
  /// Of a decoded value: 1 for a boolean, and 0 for byte arrays, which have lengths.
  int width;
  bool is_boolean;
};

/// Equal levels in a row. A list without nulls takes two of these, however long it is.
struct LevelRun {
  int repetition;
  int definition;
  int64_t count;
};

/// Some rows of a leaf column, as Parquet has them.
struct LeafRows {
  std::vector<LevelRun> levels;
  /// The values that are not null, and for byte arrays where each ends.
  ByteSink values;
  std::vector<int64_t> ends;

  void add_levels(const LevelRun& run) {
    if (!levels.empty() && levels.back().repetition == run.repetition &&
        levels.back().definition == run.definition) {
      levels.back().count += run.count;
    } else {
      levels.push_back(run);
    }
  }
  void add_bytes(std::string_view value) {
    values.append(value);
    ends.push_back(values.size());
  }
};

}  // namespace shardsmith::pages
