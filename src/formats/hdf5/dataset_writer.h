#pragma once

#include <string>
#include <string_view>

#include "formats/blosc2/frame_writer.h"
#include "formats/hdf5/library.h"

namespace shardsmith::hdf5 {

/// Writes a dataset with the Blosc2 filter, whose every chunk is a whole frame. One with no axis
/// cannot have chunks, and is stored plainly. Throws UsageError and StorageError.
class DatasetWriter {
 public:
  struct Target {
    /// Empty for a file in memory.
    std::string path;
    /// Whether to add to the file that is there, replacing any dataset of this name.
    bool adds;
    std::string name;
  };
  DatasetWriter(const Target& target, const blosc::Geometry& geometry,
                const blosc::Compression& compression, const Attributes& attributes);

  /// Takes a Blosc2 chunk, counted in C order.
  void write(int64_t number, std::string_view chunk);

  /// Closes the file, and returns its contents if it is in memory.
  BufferPtr finish();

 private:
  blosc::Geometry geometry_;
  blosc::Compression compression_;
  bool in_memory_;
  Id file_;
  Id dataset_;
};

/// Throws UsageError if the file has a group of this name.
void check_way(const std::string& path, const std::string& name);

/// Whether a file holds anything beside a dataset of this name and the groups above it.
bool holds_more_than(const std::string& path, const std::string& name);

}  // namespace shardsmith::hdf5
