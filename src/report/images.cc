// The page holds thumbnails of the formats that the engine decodes, and other images' own files.

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "columns/cells.h"
#include "columns/features.h"
#include "columns/file_column.h"
#include "formats/image/image.h"
#include "formats/image/pixels/shrink.h"
#include "report/plots.h"
#include "report/sections.h"

namespace shardsmith::report {
namespace {

constexpr int64_t kMostImages = 48;
constexpr int64_t kSheetBytes = 24'000'000;
// Twice what the page shows, for dense screens.
constexpr int64_t kThumbnailSide = 336;

// Of a list, the first file.
std::optional<std::string_view> file_in(const arrow::ArrayData& column, int64_t row) {
  if (!is_list(*column.type) || !is_valid(column, row)) return part_at(column, row, "bytes");
  const Run files = elements_at(column, row);
  for (int64_t i = 0; i < files.length; ++i) {
    if (const auto bytes = part_at(*files.array, files.start + i, "bytes")) return bytes;
  }
  return std::nullopt;
}

std::optional<ImageInfo> image_in(std::optional<std::string_view> bytes) {
  try {
    return bytes ? std::optional(probe_image(*bytes)) : std::nullopt;
  } catch (const BadImage&) {
    return std::nullopt;
  }
}

// Masks are images too, so the names that images usually have come first.
int rank_as_image(const FieldPtr& field) {
  const std::string name = ascii_lower(field->name());
  if (field->name() == "image") return 0;
  if (is_one_of(name, {"image", "img", "binary", "image_bytes", "photo", "jpg", "jpeg"})) return 1;
  for (const char* part : {"mask", "seg", "label", "annot", "depth"}) {
    if (name.find(part) != std::string::npos) return 3;
  }
  return 2;
}

struct SheetColumn {
  std::string name;
  /// By the first image that was found in it.
  bool has_thumbnails;
};

std::optional<SheetColumn> find_image_column(const Subject& subject) {
  arrow::FieldVector fields = subject.rows().schema()->fields();
  std::ranges::stable_sort(fields, {}, rank_as_image);
  for (const FieldPtr& field : fields) {
    const arrow::DataType& type =
        *(is_list(*field->type()) ? field->type()->field(0) : field)->type();
    if (!holds_bytes(type) || holds_text(type)) continue;
    for (const int64_t row : subject.spread_rows(rank_as_image(field) < 2 ? kMostImages : 4)) {
      const BatchPtr one = subject.take({&row, 1}, {field->name()});
      if (const auto image = image_in(file_in(*one->column_data()[0], 0))) {
        return SheetColumn{field->name(), can_decode(*image)};
      }
    }
  }
  return std::nullopt;
}

struct Sizes {
  std::vector<double> widths;
  std::vector<double> heights;

  Html plots() const {
    std::vector<double> ratios(widths.size());
    std::ranges::transform(widths, heights, ratios.begin(), std::divides());
    Html figures = histogram("Width", widths);
    figures += histogram("Height", heights);
    figures += histogram("Aspect ratio, width over height", ratios,
                         [](double ratio) { return fmt::format("{:.2f}", ratio); });
    return side_by_side(figures);
  }
};

Html image_element(const ImageInfo& image, std::string_view bytes, int64_t& budget) {
  const char* const blank = R"(<div class="blank">{}</div>)";
  try {
    if (can_decode(image)) {
      return Html::of(R"(<img alt="" src="{}">)",
                      Html::data_url("image/jpeg", thumbnail(bytes, image, kThumbnailSide)));
    }
  } catch (const BadImage& error) {
    return Html::of(blank, fmt::format("Not decoded: {}", error.kind));
  }
  if (is_one_of(image.format, {"TIFF", "HEIC"})) {
    return Html::of(blank, fmt::format("Browsers draw no {}", image.format));
  }
  if (std::ssize(bytes) > budget) return Html::of(blank, "Too large for this page");
  budget -= std::ssize(bytes);
  return Html::of(R"(<img alt="" src="{}">)",
                  Html::data_url("image/" + ascii_lower(image.format), bytes));
}

// A class is shown by its name.
std::string caption_in(const arrow::ArrayData& column, const std::vector<std::string>& classes) {
  const int64_t number =
      holds_integers(*column.type) && is_valid(column, 0) ? integer_at(column, 0) : -1;
  return number >= 0 && number < std::ssize(classes) ? classes[number] : text_at(column, 0);
}

// Large files that have no thumbnails make a shorter sheet, which is spread as widely.
Html contact_sheet(const Subject& subject, const SheetColumn& column, Sizes& sizes) {
  std::vector<std::string> columns = {column.name};
  if (const auto caption = subject.find({"caption", "text_zh", "text_en", "text", "txt", "prompt",
                                         "alt", "description", "title", "label"},
                                        [](const arrow::DataType&) { return true; })) {
    columns.push_back(*caption);
  }
  // The images of class folders have a label, and seldom a caption.
  const std::vector<std::string> classes = class_names_in(*subject.rows().schema())["label"];
  if (!classes.empty() && columns.back() != "label") columns.emplace_back("label");
  const int64_t row_bytes =
      column.has_thumbnails ? 0 : subject.info().total.bytes / subject.rows().size();
  const int64_t count = std::clamp<int64_t>(kSheetBytes * 3 / 4 / (row_bytes + 1), 6, kMostImages);
  const std::vector<int64_t> rows = subject.spread_rows(count);
  Html figures;
  int64_t budget = kSheetBytes;
  for (const int64_t row : rows) {
    const BatchPtr one = subject.take({&row, 1}, columns);
    const std::string_view bytes = file_in(*one->column_data()[0], 0).value_or("");
    const std::optional<ImageInfo> image = image_in(bytes);
    if (!image) continue;
    sizes.widths.push_back(static_cast<double>(image->width));
    sizes.heights.push_back(static_cast<double>(image->height));
    std::string caption;
    for (int i = 1; i < one->num_columns(); ++i) {
      const arrow::ArrayData& values = *one->column_data()[i];
      if (!is_valid(values, 0)) continue;
      if (!caption.empty()) caption += '\n';
      caption += columns[i] == "label" ? caption_in(values, classes) : text_at(values, 0);
    }
    figures +=
        Html::of("<figure>{}<small>{} · {}×{} · {}</small><figcaption>{}</figcaption></figure>\n",
                 image_element(*image, bytes, budget), subject.place_of(row), image->width,
                 image->height, image->format, Html(caption, 240));
  }
  Html sheet = note("These are " + subject.extent_of(std::ssize(rows)) + ".");
  return sheet += Html::of(R"(<div class="sheet">{}</div>)", figures);
}

}  // namespace

Html images_section(const Subject& subject) {
  const std::optional<SheetColumn> column = find_image_column(subject);
  if (!column) return {};
  Sizes sizes;
  const Html sheet = contact_sheet(subject, *column, sizes);
  const auto width = subject.find({"width"}, holds_integers);
  const auto height = subject.find({"height"}, holds_integers);
  const auto orientation = subject.find({"orientation"}, holds_integers);
  std::vector<std::string> surveyed;
  if (width && height) surveyed = {*width, *height};
  if (orientation) surveyed.push_back(*orientation);
  const BatchPtr rows = surveyed.empty() ? nullptr : subject.survey(surveyed);
  const auto values = [&](const std::string& name) {
    return integers_of(*rows->column_data()[rows->schema()->GetAllFieldIndices(name)[0]]);
  };
  if (width && height) sizes = {values(*width), values(*height)};
  Html contents =
      note("Sizes as stored, from " + subject.extent_of(std::ssize(sizes.widths)) + ".");
  if (orientation) {
    const std::vector<double> turns = values(*orientation);
    if (const auto swapped = std::ranges::count_if(turns, [](double turn) { return turn >= 5; })) {
      contents += note("To be shown with width and height swapped: " + format_count(swapped) +
                       " of those.");
    }
  }
  contents += sizes.plots();
  return section("Images", contents += sheet);
}

}  // namespace shardsmith::report
