#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "io/file.h"

namespace shardsmith {

/// Writes what numpy.savez does: a zip file of uncompressed arrays, under 4 GiB in all.
class NpzWriter {
 public:
  explicit NpzWriter(io::OutputFile file) : file_(std::move(file)) {}

  /// Throws DataError if the file would be too large.
  void add(const std::string& name, std::span<const int64_t> values);
  void close();

 private:
  io::OutputFile file_;
  std::string directory_;
  uint16_t entries_ = 0;
};

}  // namespace shardsmith
