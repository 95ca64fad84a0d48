#pragma once

#include <functional>

#include "formats/parquet/page_values.h"

namespace parquet::arrow {
struct SchemaField;
}

namespace shardsmith::pages {

struct LeafOf {
  const Leaf& leaf;
  LeafRows rows;
};

/// Builds a column from its leaves, which `read` gives by their number in the file. Lists and byte
/// arrays keep the field's layout if their offsets allow, and otherwise throw DoesNotFit.
DataPtr assemble(const parquet::arrow::SchemaField& field, const std::function<LeafOf(int)>& read);

}  // namespace shardsmith::pages
