#include "pack/kinds/images/step_images.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/md5.h"
#include "base/text.h"
#include "columns/builders.h"
#include "columns/file_column.h"
#include "formats/image/pixels/shrink.h"
#include "pack/asked_columns.h"

namespace shardsmith {

std::optional<std::string> check_and_shrink(std::string_view file, const ImageInfo& info,
                                            const PackOptions& options, bool is_mask) {
  std::optional<std::string> shrunk;
  if (options.max_side) shrunk = shrink_image(file, info, *options.max_side, is_mask);
  // Shrinking has decoded every pixel, but of a mask only its stored values.
  const bool is_decoded = shrunk && !is_mask;
  if (options.check_pixels && !is_decoded && can_decode(info)) check_pixels(file, info);
  return shrunk;
}

StepImages::StepImages(const ImageColumn& column, const PackOptions& options, BufferPtr buffer)
    : column_(column),
      options_(options),
      is_mask_(options.max_side && is_mask_name(without_mark(column.asked))),
      buffer_(std::move(buffer)) {}

bool StepImages::is_too_large(const Image& image) const {
  return options_.max_side && std::max(image.info.width, image.info.height) > *options_.max_side;
}

std::optional<Reject> StepImages::read_row(int64_t row) {
  images_.resize(kept_);
  char* next = buffer_->mutable_data_as<char>() + used_;
  for (const FileRef& source : column_.cells.of(row)) {
    heartbeat();
    Image& image = images_.emplace_back(Image{&source});
    if (!source.is_found()) continue;
    image.file = {next, static_cast<size_t>(source.size)};
    source.read_into(std::exchange(next, next + source.size));
    try {
      image.info = probe_image(image.file);
      image.shrunk = check_and_shrink(image.file, image.info, options_, is_mask_);
    } catch (const BadImage& error) {
      return Reject{0, error.kind, error.what(), source.written};
    }
  }
  return std::nullopt;
}

bool StepImages::has_unshrinkable_image() const {
  return std::ranges::any_of(std::span(images_).subspan(kept_), [&](const Image& image) {
    return is_too_large(image) && !image.shrunk;
  });
}

void StepImages::keep_row(bool shrinks, Tallies& tallies) {
  for (; kept_ < images_.size(); ++kept_) {
    Image& image = images_[kept_];
    if (!image.source->is_found()) continue;
    used_ += std::ssize(image.file);
    if (options_.check_pixels && !can_decode(image.info)) {
      ++tallies["images that --check-pixels cannot decode, so only their structure is checked"];
    }
    if (image.shrunk && !shrinks) {
      image.shrunk.reset();
      ++tallies["images larger than --max-side that are kept whole to match another in their row"];
    } else if (!image.shrunk && is_too_large(image)) {
      ++tallies["images larger than --max-side that cannot be shrunk, and are kept whole"];
    } else if (image.shrunk && !column_.is_main && !is_mask_ && !column_.cells.has_lists() &&
               image.info.format == "PNG") {
      ++tallies[fmt::format(
          "PNG images in '{}' whose values --max-side blends, since that is not a mask's name",
          printable(column_.name()))];
    }
    image.stored = image.shrunk ? probe_image(*image.shrunk) : image.info;
  }
}

DataPtr StepImages::digests() const {
  std::vector<std::string_view> files;
  for (const Image& image : std::span(images_).first(kept_)) {
    if (image.source->is_found()) files.push_back(image.file);
  }
  const std::vector<Md5> sums = md5_many(files);
  auto next = sums.begin();
  BytesColumn texts;
  for (const Image& image : std::span(images_).first(kept_)) {
    image.source->is_found() ? texts.append(to_hex(*next++)) : texts.append_null();
  }
  return texts.finish();
}

DataPtr StepImages::contents() const {
  const auto kept = std::span(images_).first(kept_);
  const bool copies = std::ranges::any_of(kept, [](auto& one) { return one.shrunk.has_value(); });
  ListColumn lengths;
  ByteSink copy;
  BytesColumn names;
  for (const Image& image : kept) {
    const std::string_view file = image.shrunk ? std::string_view(*image.shrunk) : image.file;
    image.source->is_found() ? lengths.append(std::ssize(file)) : lengths.append_null();
    if (copies) copy.append(file);
    if (!options_.hf_images) continue;
    const std::string& path = image.source->written;
    path.empty() ? names.append_null() : names.append(path.substr(path.find_last_of("/\\") + 1));
  }
  const DataPtr bytes = lengths.finish(
      arrow::binary(), copies ? copy.finish() : arrow::SliceBuffer(buffer_, 0, used_));
  return options_.hf_images ? bytes_with_paths(bytes, names.finish()) : bytes;
}

void StepImages::add_columns(std::span<const int64_t> rows, bool is_brief, Columns& columns) const {
  const auto kept = std::span(images_).first(kept_);
  const auto add = [&](std::string_view fact, DataPtr values) {
    columns.add(column_.name_of(fact), column_.cells.by_row(rows, std::move(values)));
  };
  const auto sides = [&](ImageInfo Image::* version, int64_t ImageInfo::* side) {
    ValueColumn<int64_t> values;
    for (const Image& image : kept) {
      image.source->is_found() ? values.append(image.*version.*side) : values.append_null();
    }
    return values.finish(arrow::int64());
  };
  add("md5", digests());
  if (options_.max_side) {
    add("original_width", sides(&Image::info, &ImageInfo::width));
    add("original_height", sides(&Image::info, &ImageInfo::height));
  }
  add("width", sides(&Image::stored, &ImageInfo::width));
  add("height", sides(&Image::stored, &ImageInfo::height));
  if (!is_brief) {
    BytesColumn formats;
    ValueColumn<int8_t> orientations;
    for (const Image& image : kept) {
      const bool is_found = image.source->is_found();
      is_found ? formats.append(image.stored.format) : formats.append_null();
      is_found ? orientations.append(static_cast<int8_t>(image.stored.orientation))
               : orientations.append_null();
    }
    add("format", formats.finish());
    add("orientation", orientations.finish(arrow::int8()));
  }
  columns.add(column_.name(), column_.cells.by_row(rows, contents()));
}

}  // namespace shardsmith
