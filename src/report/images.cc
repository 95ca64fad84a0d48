// Nothing is decoded here: the page holds the images' own files, which the browser draws.

#include <arrow/record_batch.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "columns/file_column.h"
#include "formats/image/image.h"
#include "report/plots.h"
#include "report/sections.h"

namespace shardsmith::report {
namespace {

constexpr int64_t kMostImages = 48;
constexpr int64_t kSheetBytes = 24'000'000;

std::optional<ImageInfo> image_in(std::optional<std::string_view> bytes) {
  try {
    return bytes ? std::optional(probe_image(*bytes)) : std::nullopt;
  } catch (const BadImage&) {
    return std::nullopt;
  }
}

// Masks are pictures too, so the names that images usually have come first.
int rank_as_image(const FieldPtr& field) {
  const std::string name = ascii_lower(field->name());
  if (field->name() == "image") return 0;
  if (is_one_of(name, {"image", "img", "binary", "image_bytes", "photo", "jpg", "jpeg"})) return 1;
  for (const char* part : {"mask", "seg", "label", "annot", "depth"}) {
    if (name.find(part) != std::string::npos) return 3;
  }
  return 2;
}

std::optional<std::string> find_image_column(const Subject& subject) {
  arrow::FieldVector fields = subject.rows().schema()->fields();
  std::ranges::stable_sort(fields, {}, rank_as_image);
  for (const FieldPtr& field : fields) {
    const arrow::DataType& type = *field->type();
    if (!holds_bytes(type) || holds_text(type)) continue;
    for (const int64_t row : subject.spread_rows(rank_as_image(field) < 2 ? kMostImages : 4)) {
      const BatchPtr one = subject.take({&row, 1}, {field->name()});
      if (image_in(part_at(*one->column_data()[0], 0, "bytes"))) return field->name();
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

Html picture(const ImageInfo& image, std::string_view bytes, int64_t& budget) {
  const char* const blank = R"(<div class="blank">{}</div>)";
  if (is_one_of(image.format, {"TIFF", "HEIC"})) {
    return Html::of(blank, fmt::format("Browsers draw no {}", image.format));
  }
  if (std::ssize(bytes) > budget) return Html::of(blank, "Too large for this page");
  budget -= std::ssize(bytes);
  return Html::of(R"(<img alt="" src="{}">)",
                  Html::data_url("image/" + ascii_lower(image.format), bytes));
}

// Large images make a shorter sheet, which is spread as widely.
Html contact_sheet(const Subject& subject, const std::string& column, Sizes& sizes) {
  std::vector<std::string> columns = {column};
  if (const auto caption = subject.find({"caption", "text_zh", "text_en", "text", "txt", "prompt",
                                         "alt", "description", "title", "label"},
                                        [](const arrow::DataType&) { return true; })) {
    columns.push_back(*caption);
  }
  const int64_t row_bytes = subject.info().total.bytes / subject.rows().size();
  const int64_t count = std::clamp<int64_t>(kSheetBytes * 3 / 4 / (row_bytes + 1), 6, kMostImages);
  const std::vector<int64_t> rows = subject.spread_rows(count);
  Html figures;
  int64_t budget = kSheetBytes;
  for (const int64_t row : rows) {
    const BatchPtr one = subject.take({&row, 1}, columns);
    const std::string_view bytes = part_at(*one->column_data()[0], 0, "bytes").value_or("");
    const std::optional<ImageInfo> image = image_in(bytes);
    if (!image) continue;
    sizes.widths.push_back(static_cast<double>(image->width));
    sizes.heights.push_back(static_cast<double>(image->height));
    figures += Html::of(
        "<figure>{}<small>{} · {}×{} · {}</small><figcaption>{}</figcaption></figure>\n",
        picture(*image, bytes, budget), subject.place_of(row), image->width, image->height,
        image->format, Html(columns.size() > 1 ? text_at(*one->column_data().back(), 0) : "", 240));
  }
  Html sheet = note("These are " + subject.extent_of(std::ssize(rows)) + ".");
  return sheet += Html::of(R"(<div class="sheet">{}</div>)", figures);
}

}  // namespace

Html images_section(const Subject& subject) {
  const std::optional<std::string> column = find_image_column(subject);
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
