#pragma once

#include <optional>
#include <vector>

#include "base/warnings.h"
#include "formats/image/pixels/resample.h"
#include "load/images/encoded_image.h"
#include "load/images/geometry.h"

namespace arrow {
class Table;
}

namespace shardsmith {

struct DecodedImages {
  /// Of the first image, upright.
  ImageSize original;
  Geometry geometry;
  std::vector<image::Pixels> images;
  std::vector<image::StoredValues> masks;
};

/// Gives all images and masks of a row one crop, resize and flip. Thread-safe.
class RowDecoder {
 public:
  /// Throws UsageError.
  RowDecoder(const arrow::Schema& schema, const LoaderOptions& options);

  const Decode& options() const { return options_; }
  const ColumnsToDecode& columns() const { return columns_; }
  std::vector<std::string> warnings() const { return warnings_.messages(); }

  /// Throws DataError, which names the column, if the row is at fault.
  DecodedImages decode(const arrow::Table& rows, int64_t row, std::optional<Bucket> bucket,
                       uint64_t seed) const;

 private:
  /// Turns a companion that has no orientation as the first image is, if only that fits.
  void align(const std::string& name, ImageInfo& companion, const ImageInfo& first) const;

  Decode options_;
  ColumnsToDecode columns_;
  image::Filter filter_;
  mutable Warnings warnings_;
};

}  // namespace shardsmith
