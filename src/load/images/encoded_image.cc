#include "load/images/encoded_image.h"

#include <arrow/table.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/builders.h"
#include "columns/file_column.h"
#include "dataset/views/views.h"
#include "formats/image/pixels/render.h"
#include "io/file.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

std::string usual_image_column(const std::vector<std::string>& candidates) {
  for (const char* usual : {"image", "img", "pixel_values", "jpg", "jpeg", "png", "webp"}) {
    if (const auto found = find_name(candidates, usual)) return candidates[*found];
  }
  if (candidates.size() == 1) return candidates[0];
  if (candidates.empty()) {
    throw UsageError(
        "decode needs a column of images. Pack the files with `shardsmith pack images`.");
  }
  fail<UsageError>("any of {} may hold the images. Name them with Decode(columns=...).",
                   quoted_list(candidates));
}

void hold(EncodedImage& image, std::string file) {
  image.owner = std::make_shared<const std::string>(std::move(file));
  image.file = *image.owner;
}

// Of a row that has no bytes.
std::string local_path_at(const arrow::ArrayData& column, int64_t row) {
  std::string path(part_at(column, row, "path").value_or(""));
  if (path.empty()) throw DataError("it is null");
  // Other people's rows may not make us contact a server, or read a device.
  if (io::capabilities(path).is_remote || io::status(path).kind != io::Kind::kFile) {
    fail<DataError>("it has no bytes, and its path {} is not a local file", printable(path));
  }
  return path;
}

EncodedImage find_file(const arrow::ArrayData& column, int64_t row) {
  if (const auto bytes = part_at(column, row, "bytes")) return {*bytes};
  EncodedImage image;
  hold(image, io::read_file(local_path_at(column, row)));
  return image;
}

// Unset unless the file is a JPEG whose header is short. Other formats are walked to their ends.
std::optional<ImageInfo> jpeg_header_in(const std::string& path) {
  constexpr size_t kHeaderBytes = 64 << 10;
  const std::string start = io::read_start(path, kHeaderBytes);
  if (!start.starts_with("\xFF\xD8")) return std::nullopt;
  try {
    return probe_header(start);
  } catch (const BadImage&) {
    return std::nullopt;
  }
}

ImageInfo header_at(const arrow::ArrayData& column, int64_t row, const Decode& options) {
  if (!part_at(column, row, "bytes")) {
    if (const auto info = jpeg_header_in(local_path_at(column, row))) return *info;
  }
  const EncodedImage image = find_file(column, row);
  return has_image_signature(image.file) ? probe_header(image.file)
                                         : open_image(column, row, options).info;
}

}  // namespace

ColumnsToDecode find_columns_to_decode(const arrow::Schema& schema, const Decode& options) {
  ColumnsToDecode found{options.columns, options.masks.value_or(std::vector<std::string>())};
  std::vector<std::string> named = found.images;
  named.insert(named.end(), found.masks.begin(), found.masks.end());
  std::vector<std::string> others;
  for (const FieldPtr& field : schema.fields()) {
    if (!holds_bytes(*field->type()) || std::ranges::count(named, field->name()) > 0) continue;
    (!options.masks && is_mask_name(field->name()) ? found.masks : others).push_back(field->name());
  }
  for (const std::string& name : named) {
    const FieldPtr field = schema.GetFieldByName(name);
    if (!field) {
      fail<UsageError>("there is no column '{}' to decode. The columns are {}.", printable(name),
                       quoted_list(schema.field_names()));
    }
    if (!holds_bytes(*field->type()) || std::ranges::count(named, name) > 1) {
      fail<UsageError>("column '{}' cannot be decoded: {}", printable(name),
                       holds_bytes(*field->type()) ? "it is named twice"
                                                   : "it does not hold one file in each row");
    }
  }
  if (found.images.empty()) found.images = {usual_image_column(others)};
  return found;
}

EncodedImage open_image(const arrow::ArrayData& column, int64_t row, const Decode& options) {
  EncodedImage image = find_file(column, row);
  const auto probe = [&] {
    image.info = probe_image(image.file);
    require_few_pixels(image.info, options.max_pixels);
    return can_decode(image.info);
  };
  if ((!options.convert || has_image_signature(image.file)) && probe()) return image;
  if (options.convert) {
    try {
      hold(image, options.convert(image.file));
    } catch (const Error&) {
      // What a stray file is, such as a page of HTML, says more than that it was not converted.
      probe_image(image.file);
      throw;
    }
    if (probe()) return image;
  }
  fail<UsageError>("only JPEG, PNG and still WebP are built in, and there is a {} file to decode",
                   image.info.format);
}

Dataset sizes_from_headers(const Dataset& rows, const LoaderOptions& options,
                           std::vector<std::string>& warnings) {
  const Decode decode = options.decode.value_or(Decode());
  const std::string name = find_columns_to_decode(*rows.schema(), decode).images[0];
  ValueColumn<uint32_t> heights;
  ValueColumn<uint32_t> widths;
  int64_t unread = 0;
  std::string first_cause;
  scan_rows(rows.select_columns({name}), [&](int64_t first, const BatchPtr& batch) {
    const DataPtr column = batch->column_data(0);
    for (int64_t row = 0; row < column->length; ++row) {
      try {
        const auto [width, height] = upright_size(header_at(*column, row, decode));
        heights.append(height);
        widths.append(width);
      } catch (const DataError& error) {
        if (unread++ == 0) {
          first_cause = fmt::format("{}: its '{}' has no size, since {}",
                                    rows.place_of(first + row), printable(name), error.what());
        }
        if (options.on_error != "replace") throw DataError(first_cause);
        heights.append_null();
        widths.append_null();
      }
    }
  });
  if (unread > 0) {
    warnings.push_back(fmt::format("{} will be in no bucket. The first is {}",
                                   format_count(unread, "row"), first_cause));
  }
  const SchemaPtr schema = arrow::schema(
      {arrow::field("height", arrow::uint32()), arrow::field("width", arrow::uint32())});
  return from_arrow(to_table(
      schema, {{heights.finish(arrow::uint32())}, {widths.finish(arrow::uint32())}}, rows.size()));
}

}  // namespace shardsmith
