#pragma once

#include <memory>

#include "formats/cgns/tree.h"
#include "shardsmith/sample.h"
#include "simulation/array_file.h"
#include "simulation/stored_sample.h"

namespace shardsmith {

struct Sample::State {
  /// With paths that can be opened.
  StoredSample stored;
  std::shared_ptr<const ArrayFiles> files;

  /// The position of a time. Throws UsageError if there is none.
  size_t step_of(double time) const;
  /// Of a node that has a value.
  BufferPtr bytes_of(const StoredNode& node) const;
};

/// All of its nodes, whose values keep the sample alive.
cgns::Tree nodes_of(const Sample& sample);

/// The values are shared. Throws DataError for a tree that cannot be stored.
cgns::Tree flatten(const Node& root);

}  // namespace shardsmith
