#pragma once

// A virtual dataset takes its values from other datasets. Where one is gone or too short, libhdf5
// gives fill values and reports nothing. We open every source at once, and refuse.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "array/mosaic.h"
#include "formats/hdf5/dataset.h"
#include "formats/hdf5/metadata/virtual.h"

namespace shardsmith {

/// Opens the sources of one virtual dataset at any depth, each of them once.
class VirtualSources {
 public:
  using Source = std::shared_ptr<const ArrayStore>;
  /// Makes a source's store, which calls mosaic_of if it is virtual too.
  using Opener = std::function<Source(hdf5::Object, VirtualSources&)>;

  explicit VirtualSources(Opener open) : open_(std::move(open)) {}

  /// Sets the unlimited axes of `shape` to what the sources fill. Throws DataError.
  Mosaic mosaic_of(const hdf5::Dataset& dataset, Shape& shape);

 private:
  class Builder;
  /// Null if it is not there, and then `problem` says why.
  Source find(const hdf5::FilePtr& holder, const std::string& file, const std::string& name,
              std::string& problem);

  Opener open_;
  int depth_ = 0;
  int64_t runs_left_ = kMostPairedRuns;
  /// By their canonical paths.
  std::map<std::string, hdf5::FilePtr> files_;
  std::map<std::pair<const hdf5::File*, uint64_t>, Source> sources_;
};

}  // namespace shardsmith
