#include "pack/kinds/images/pictures.h"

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

StepPictures::StepPictures(const ImageColumn& column, const PackOptions& options, BufferPtr buffer)
    : column_(column),
      options_(options),
      is_mask_(options.max_side && is_mask_name(without_mark(column.asked))),
      buffer_(std::move(buffer)) {}

bool StepPictures::is_too_large(const Picture& picture) const {
  return options_.max_side &&
         std::max(picture.info.width, picture.info.height) > *options_.max_side;
}

std::optional<Reject> StepPictures::read_row(int64_t row) {
  pictures_.resize(kept_);
  char* next = buffer_->mutable_data_as<char>() + used_;
  for (const FileRef& source : column_.cells.of(row)) {
    heartbeat();
    Picture& picture = pictures_.emplace_back(Picture{&source});
    if (!source.is_found()) continue;
    picture.file = {next, static_cast<size_t>(source.size)};
    source.read_into(std::exchange(next, next + source.size));
    try {
      picture.info = probe_image(picture.file);
      if (options_.check_pixels && can_decode(picture.info)) {
        check_pixels(picture.file, picture.info);
      }
      if (is_too_large(picture)) {
        picture.shrunk =
            shrink_image(picture.file, picture.info, options_.max_side.value_or(0), is_mask_);
      }
    } catch (const BadImage& error) {
      return Reject{0, error.kind, error.what(), source.written};
    }
  }
  return std::nullopt;
}

bool StepPictures::has_rigid_picture() const {
  return std::ranges::any_of(std::span(pictures_).subspan(kept_), [&](const Picture& picture) {
    return is_too_large(picture) && !picture.shrunk;
  });
}

void StepPictures::keep_row(bool shrinks, Tallies& tallies) {
  for (; kept_ < pictures_.size(); ++kept_) {
    Picture& picture = pictures_[kept_];
    if (!picture.source->is_found()) continue;
    used_ += std::ssize(picture.file);
    if (options_.check_pixels && !can_decode(picture.info)) {
      ++tallies["images that --check-pixels cannot decode, so only their structure is checked"];
    }
    if (picture.shrunk && !shrinks) {
      picture.shrunk.reset();
      ++tallies["images larger than --max-side that are kept whole to match another in their row"];
    } else if (!picture.shrunk && is_too_large(picture)) {
      ++tallies["images larger than --max-side that cannot be shrunk, and are kept whole"];
    } else if (picture.shrunk && !column_.is_main && !is_mask_ && !column_.cells.has_lists() &&
               picture.info.format == "PNG") {
      ++tallies[fmt::format(
          "PNG images in '{}' whose values --max-side blends, since that is not a mask's name",
          printable(column_.name()))];
    }
    picture.stored = picture.shrunk ? probe_image(*picture.shrunk) : picture.info;
  }
}

DataPtr StepPictures::digests() const {
  std::vector<std::string_view> files;
  for (const Picture& picture : std::span(pictures_).first(kept_)) {
    if (picture.source->is_found()) files.push_back(picture.file);
  }
  const std::vector<Md5> sums = md5_many(files);
  auto next = sums.begin();
  BytesColumn texts;
  for (const Picture& picture : std::span(pictures_).first(kept_)) {
    picture.source->is_found() ? texts.append(to_hex(*next++)) : texts.append_null();
  }
  return texts.finish();
}

DataPtr StepPictures::contents() const {
  const auto kept = std::span(pictures_).first(kept_);
  const bool copies = std::ranges::any_of(kept, [](auto& one) { return one.shrunk.has_value(); });
  ListColumn lengths;
  ByteSink copy;
  BytesColumn names;
  for (const Picture& picture : kept) {
    const std::string_view file = picture.shrunk ? std::string_view(*picture.shrunk) : picture.file;
    picture.source->is_found() ? lengths.append(std::ssize(file)) : lengths.append_null();
    if (copies) copy.append(file);
    if (!options_.hf_images) continue;
    const std::string& path = picture.source->written;
    path.empty() ? names.append_null() : names.append(path.substr(path.find_last_of("/\\") + 1));
  }
  const DataPtr bytes = lengths.finish(
      arrow::binary(), copies ? copy.finish() : arrow::SliceBuffer(buffer_, 0, used_));
  return options_.hf_images ? bytes_with_paths(bytes, names.finish()) : bytes;
}

void StepPictures::add_columns(std::span<const int64_t> rows, bool is_brief,
                               Columns& columns) const {
  const auto kept = std::span(pictures_).first(kept_);
  const auto add = [&](std::string_view fact, DataPtr values) {
    columns.add(column_.name_of(fact), column_.cells.by_row(rows, std::move(values)));
  };
  const auto sides = [&](ImageInfo Picture::* version, int64_t ImageInfo::* side) {
    ValueColumn<int64_t> values;
    for (const Picture& picture : kept) {
      picture.source->is_found() ? values.append(picture.*version.*side) : values.append_null();
    }
    return values.finish(arrow::int64());
  };
  add("md5", digests());
  if (options_.max_side) {
    add("original_width", sides(&Picture::info, &ImageInfo::width));
    add("original_height", sides(&Picture::info, &ImageInfo::height));
  }
  add("width", sides(&Picture::stored, &ImageInfo::width));
  add("height", sides(&Picture::stored, &ImageInfo::height));
  if (!is_brief) {
    BytesColumn formats;
    ValueColumn<int8_t> orientations;
    for (const Picture& picture : kept) {
      const bool is_found = picture.source->is_found();
      is_found ? formats.append(picture.stored.format) : formats.append_null();
      is_found ? orientations.append(static_cast<int8_t>(picture.stored.orientation))
               : orientations.append_null();
    }
    add("format", formats.finish());
    add("orientation", orientations.finish(arrow::int8()));
  }
  columns.add(column_.name(), column_.cells.by_row(rows, contents()));
}

}  // namespace shardsmith
