#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/blosc2/chunk_writer.h"
#include "formats/blosc2/frame.h"

namespace shardsmith::blosc {

constexpr size_t kMostFrameAxes = 16;

/// Makes what goes around a frame's chunks, which the caller writes one after another.
class FrameWriter {
 public:
  /// Without `is_array`, the frame is a plain run of bytes.
  FrameWriter(Geometry geometry, Compression compression, bool is_array,
              const Attributes& attributes);

  /// Notes that this chunk, counted in C order, comes next.
  void add_chunk(int64_t number, int64_t stored_bytes);

  /// Its size never changes, but it is right only once every chunk has been added.
  std::string header() const;
  /// What follows the chunks.
  std::string ending() const;

 private:
  Geometry geometry_;
  Compression compression_;
  std::string metalayers_;
  std::string trailer_;
  bool has_attributes_;
  std::vector<int64_t> offsets_;
  int64_t stored_bytes_ = 0;
};

}  // namespace shardsmith::blosc
