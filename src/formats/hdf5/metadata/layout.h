#pragma once

// IV.A.2.i and IV.A.2.f: where a dataset's values lie, and what stands for those never written.

#include <optional>

#include "base/shape.h"
#include "formats/hdf5/metadata/object.h"

namespace shardsmith::hdf5 {

struct Layout {
  enum Kind : uint8_t { kCompact, kContiguous, kChunked, kVirtual };
  enum Index : uint8_t { kOldTree, kSingle, kImplicit, kFixedArray, kExtensibleArray, kNewTree };

  Kind kind;
  /// For kCompact.
  std::string_view values;
  /// Of the values, the index or the heap with the mappings. It is kUndefined until something is
  /// written.
  uint64_t address = kUndefined;
  /// Of contiguous values or a single filtered chunk, if the file says.
  std::optional<uint64_t> bytes;

  /// For kVirtual: which of that heap's objects has the mappings.
  uint64_t heap_object = 0;

  /// The rest are for kChunked. The last extent is an element's size.
  Shape chunk;
  Index index = kOldTree;
  bool filters_edge_chunks = true;
  /// For kSingle.
  uint32_t skipped_filters = 0;
};

Layout read_layout(Cursor message);

struct Fill {
  /// One element, or nothing if the dataset's creator chose none.
  std::string_view value;
  /// Whether the creator asked that nothing be filled.
  bool is_never_written = false;
};

Fill read_fill(const Object& dataset);

}  // namespace shardsmith::hdf5
