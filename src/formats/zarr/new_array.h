#pragma once

#include <optional>
#include <span>
#include <string>

#include "formats/blosc2/chunk_writer.h"
#include "formats/blosc2/frame.h"
#include "formats/zarr/document.h"

namespace shardsmith::zarr {

/// zarr-python cannot read shards without axes, or of raw or structured items.
inline bool can_be_sharded(const Shape& shape, const Dtype& dtype) {
  return !shape.empty() && dtype.kind != 'V';
}

/// An array as we write it: Zarr 3, in shards with a checked index at the end, little-endian.
class NewArray {
 public:
  /// The geometry's chunks are the shards, and its blocks, which divide them, their chunks. Throws
  /// UsageError for a dtype or filter that Zarr lacks.
  NewArray(blosc::Geometry geometry, blosc::Compression compression, const Attributes& attributes,
           const Dims& dims);

  const Document& document() const { return document_; }
  /// One item, in the byte order of the geometry's dtype.
  const std::string& fill() const { return fill_; }

  /// Null if all items are the fill value. It may change them.
  BufferPtr encode_chunk(std::span<char> items, Scratch& scratch) const;
  /// Of chunks in C order. Null if they all are.
  static BufferPtr encode_shard(std::span<const BufferPtr> chunks);

 private:
  bool is_plain_zstd() const;
  Document chunk_codecs() const;

  blosc::Geometry geometry_;
  blosc::Compression compression_;
  std::string fill_;
  Document document_;
};

/// The other direction of data_type.h. The first throws UsageError.
Document data_type_document(const Dtype& dtype);
Document item_document(std::string_view item, const Dtype& dtype);

/// As strict JSON, which TensorStore needs. `fill` is set to the item that _FillValue names, if it
/// names one.
Document attributes_document(const Attributes& attributes, const Dtype& dtype, std::string& fill);

}  // namespace shardsmith::zarr
