#include "load/images/row_decoder.h"

#include <arrow/array.h>
#include <arrow/table.h>

#include "base/fail.h"
#include "base/text.h"
#include "formats/image/pixels/render.h"

namespace shardsmith {
namespace {

EncodedImage encoded_image_in(const arrow::ChunkedArray& column, int64_t row,
                              const Decode& options) {
  int chunk = 0;
  for (; row >= column.chunk(chunk)->length(); ++chunk) row -= column.chunk(chunk)->length();
  return open_image(*column.chunk(chunk)->data(), row, options);
}

}  // namespace

RowDecoder::RowDecoder(const arrow::Schema& schema, const LoaderOptions& options)
    : options_(options.decode.value_or(Decode())),
      columns_(find_columns_to_decode(schema, options_)),
      filter_(options_.interpolation == "bicubic" ? image::Filter::kBicubic
                                                  : image::Filter::kBilinear) {
  check_geometry(options_, !options.buckets.empty());
  if (!is_one_of(options_.interpolation, {"bilinear", "bicubic"})) {
    fail<UsageError>("interpolation is 'bilinear' or 'bicubic', not '{}'",
                     printable(options_.interpolation));
  }
  if (options_.max_pixels < 1) throw UsageError("max_pixels must be at least 1");
}

void RowDecoder::align(const std::string& name, ImageInfo& companion,
                       const ImageInfo& first) const {
  const ImageSize own = upright_size(companion);
  const bool fits_upright = has_same_proportions(own, upright_size(first));
  const bool fits_stored = companion.orientation == 1 && first.orientation != 1 &&
                           has_same_proportions(own, {first.width, first.height});
  if (!fits_upright && !fits_stored) {
    const auto [width, height] = upright_size(first);
    fail<DataError>("it is {} wide and {} high, but '{}' is {} and {}", own.width, own.height,
                    printable(columns_.images[0]), width, height);
  }
  if (!fits_upright) companion.orientation = first.orientation;
  if (fits_upright && fits_stored) {
    warnings_.add(fmt::format(
        "EXIF turns or mirrors some images in '{}', but not their '{}', which are taken to be "
        "upright already. If they were drawn on the stored pixels, they will not line up.",
        printable(columns_.images[0]), printable(name)));
  }
}

DecodedImages RowDecoder::decode(const arrow::Table& rows, int64_t row,
                                 std::optional<Bucket> bucket, uint64_t seed) const {
  DecodedImages result;
  std::optional<ImageInfo> first;
  const auto decode_column = [&](const std::string& name, bool is_mask) {
    try {
      EncodedImage image = encoded_image_in(*rows.GetColumnByName(name), row, options_);
      if (first) {
        align(name, image.info, *first);
      } else {
        first = image.info;
        result.original = upright_size(image.info);
        result.geometry = choose_geometry(options_, result.original, bucket, seed);
      }
      const image::View view = view_at_size(result.geometry.view, upright_size(image.info));
      if (is_mask) {
        result.masks.push_back(image::render_values(image.file, image.info, view));
      } else {
        result.images.push_back(image::render(image.file, image.info, view, filter_));
      }
    } catch (const DataError& error) {
      fail<DataError>("its '{}' cannot be used: {}", printable(name), error.what());
    }
  };
  for (const std::string& name : columns_.images) decode_column(name, false);
  for (const std::string& name : columns_.masks) decode_column(name, true);
  return result;
}

}  // namespace shardsmith
