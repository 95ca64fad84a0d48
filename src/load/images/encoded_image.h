#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "columns/buffers.h"
#include "formats/image/image.h"
#include "shardsmith/loader.h"

namespace shardsmith {

/// The names of the columns that are to be decoded. There is at least one of images.
struct ColumnsToDecode {
  std::vector<std::string> images;
  std::vector<std::string> masks;
};

/// Throws UsageError.
ColumnsToDecode find_columns_to_decode(const arrow::Schema& schema, const Decode& options);

/// A file that the engine can decode, within the limit of pixels.
struct EncodedImage {
  std::string_view file;
  ImageInfo info;
  /// Holds the file, unless that lies in the row.
  std::shared_ptr<const std::string> owner;
};

/// A row's bytes or, where Hugging Face's struct has only a path, that local file. Throws
/// DataError.
EncodedImage open_image(const arrow::ArrayData& column, int64_t row, const Decode& options);

/// The `height` and `width` of each row's upright image, by its header. With on_error "replace",
/// they are null for a row that has none, and a warning counts those. Otherwise it is a DataError.
Dataset sizes_from_headers(const Dataset& rows, const LoaderOptions& options,
                           std::vector<std::string>& warnings);

}  // namespace shardsmith
