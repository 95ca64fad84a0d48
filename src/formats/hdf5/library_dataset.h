#pragma once

#include <memory>
#include <span>

#include "formats/hdf5/filters.h"
#include "formats/hdf5/metadata/datatype.h"
#include "formats/hdf5/metadata/object.h"

namespace shardsmith::hdf5 {

/// A dataset whose values libhdf5 reads, under its lock: one with another filter than ours, with
/// numbers that must be converted, or with values in raw files. Thread-safe.
class LibraryDataset {
 public:
  /// Throws DataError, which names a filter or a file that is missing.
  LibraryDataset(const Object& dataset, const Datatype& type, Shape shape,
                 std::span<const Filter> filters);
  ~LibraryDataset();

  /// What it is read as.
  Datatype type;

  int64_t stored_bytes() const;
  /// Fills `out`, which holds the whole box, with the part of it that lies within the dataset.
  void read_box(Shape origin, Shape extents, char* out) const;

 private:
  struct Open;
  Shape shape_;
  std::unique_ptr<Open> open_;
};

}  // namespace shardsmith::hdf5
