#include "report/plots.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <new>

#include "base/units.h"

namespace shardsmith::report {
namespace {

constexpr double kPlotWidth = 340;
constexpr double kPlotHeight = 110;

struct Range {
  double low = INFINITY;
  double high = -INFINITY;

  explicit Range(std::span<const double> values) {
    for (const double value : values) {
      if (!std::isfinite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
  }

  // Halves keep the difference of any two finite numbers finite.
  double share_of(double value) const {
    const double width = (high / 2) - (low / 2);
    return width > 0 ? ((value / 2) - (low / 2)) / width : 0.5;
  }
  std::string text() const {
    return low > high ? "no finite value" : short_label(low) + " to " + short_label(high);
  }
};

Html plot(const Html& marks, const Html& caption) {
  return Html::of(
      R"(<figure><svg role="img" width="{0}" viewBox="0 0 {0} {1}">{3})"
      R"(<line x1="0" x2="{0}" y1="{2}" y2="{2}"/></svg><figcaption>{4}</figcaption></figure>)",
      kPlotWidth, kPlotHeight + 18, kPlotHeight, marks, caption);
}

Html tick(double share, const std::string& text) {
  const char* const at_an_end = share == 0 ? "start" : "end";
  return Html::of(R"(<text x="{}" y="{}" text-anchor="{}">{}</text>)", share * kPlotWidth,
                  kPlotHeight + 14, share == 0.5 ? "middle" : at_an_end, text);
}

// From dark blue through teal to yellow, growing lighter throughout.
std::string palette() {
  constexpr std::array<std::array<double, 3>, 4> kStops = {
      {{28, 20, 80}, {40, 105, 145}, {70, 185, 120}, {250, 235, 90}}};
  std::string colours(3, '\0');
  for (int i = 0; i < 255; ++i) {
    const auto stop = static_cast<size_t>(i / 85);
    for (size_t channel = 0; channel < 3; ++channel) {
      const double value =
          std::lerp(kStops[stop][channel], kStops[stop + 1][channel], i % 85 / 85.0);
      colours += static_cast<char>(std::lround(value));
    }
  }
  return colours;
}

std::string big_endian(uint64_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

// Its length, its type and contents, and their CRC.
std::string png_chunk(std::string type, std::string_view contents) {
  const std::string body = std::move(type).append(contents);
  const uLong crc = crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size());
  return big_endian(contents.size()) + body + big_endian(crc);
}

// Each pixel is a position in the palette, whose first colour is clear.
std::string paletted_png(std::string_view pixels, int64_t width) {
  using namespace std::string_literals;
  // A row starts with the number of its filter, which is none.
  std::string rows;
  for (size_t at = 0; at < pixels.size(); at += width) (rows += '\0') += pixels.substr(at, width);
  uLongf size = compressBound(rows.size());
  std::string packed(size, '\0');
  if (compress(reinterpret_cast<Bytef*>(packed.data()), &size,
               reinterpret_cast<const Bytef*>(rows.data()), rows.size()) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  // Eight bits a pixel, with a palette, and no interlacing.
  const std::string header =
      big_endian(width) + big_endian(pixels.size() / width) + "\x08\x03\0\0\0"s;
  return "\x89PNG\r\n\x1a\n" + png_chunk("IHDR", header) + png_chunk("PLTE", palette()) +
         png_chunk("tRNS", "\0"s) + png_chunk("IDAT", packed) + png_chunk("IEND", "");
}

}  // namespace

std::string count_label(double value) { return format_count(std::llround(value)); }
std::string short_label(double value) { return fmt::format("{:.4g}", value); }

Html histogram(std::string_view title, std::vector<double> values, const Label& label) {
  std::erase_if(values, [](double value) { return !std::isfinite(value) || value < 0; });
  if (values.empty()) return {};
  std::ranges::sort(values);
  const double low = values.front();
  const double high = values.back();
  if (low == high) {
    return Html::of("<figure><figcaption><b>{}</b>: always {}</figcaption></figure>", title,
                    label(low));
  }
  const double shift = low > 0 ? 0 : 1;
  const bool is_logarithmic = high + shift > 10 * (values[values.size() / 2] + shift);
  const auto scaled = [&](double value) {
    return is_logarithmic ? std::log(value + shift) : value;
  };
  const auto value_at = [&](double share) {
    const double at = std::lerp(scaled(low), scaled(high), share);
    return is_logarithmic ? std::exp(at) - shift : at;
  };
  // Few distinct integers get a bar each, rather than a comb.
  const bool are_few =
      high - low < 30 && std::ranges::all_of(values, [](double v) { return v == std::floor(v); });
  const int bins = are_few ? static_cast<int>(high - low) + 1 : 30;
  std::vector<int64_t> counts(bins);
  for (const double value : values) {
    const double share = (scaled(value) - scaled(low)) / (scaled(high) - scaled(low));
    ++counts[std::min(static_cast<int>(share * bins), bins - 1)];
  }
  Html marks;
  const double step = kPlotWidth / bins;
  for (int i = 0; i < bins; ++i) {
    if (counts[i] == 0) continue;
    const double height = std::max(1.5, kPlotHeight * static_cast<double>(counts[i]) /
                                            static_cast<double>(std::ranges::max(counts)));
    marks += Html::of(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{} to {}: {}</title></rect>)",
        i * step, kPlotHeight - height, step - 1.5, height, label(value_at(1.0 * i / bins)),
        label(value_at((i + 1.0) / bins)), format_count(counts[i]));
  }
  for (const double share : {0.0, 0.5, 1.0}) marks += tick(share, label(value_at(share)));
  return plot(marks, Html::of("<b>{}</b>: median {}{}", title, label(values[values.size() / 2]),
                              is_logarithmic ? "; logarithmic axis" : ""));
}

Html line_plot(const Html& caption, std::span<const double> values) {
  const Range range(values);
  std::string path;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    const double x =
        kPlotWidth * (static_cast<double>(i) + 0.5) / static_cast<double>(values.size());
    path += fmt::format("{}{:.1f} {:.1f}h0", i > 0 && std::isfinite(values[i - 1]) ? 'L' : 'M', x,
                        std::lerp(kPlotHeight - 2, 2, range.share_of(values[i])));
  }
  return plot(Html::of(R"(<path d="{}"/>)", Html(path, path.size())),
              Html::of("{}: {}", caption, range.text()));
}

Html heat_map(const Html& caption, std::span<const double> values, int64_t width) {
  const Range range(values);
  std::string pixels;
  for (const double value : values) {
    pixels +=
        static_cast<char>(std::isfinite(value) ? 1 + std::lround(254 * range.share_of(value)) : 0);
  }
  const int64_t height = std::ssize(values) / width;
  const auto shown = [&](int64_t side) {
    return std::max<int64_t>(16, 256 * side / std::max(width, height));
  };
  return Html::of(
      R"(<figure><img alt="" width="{}" height="{}" src="{}"><figcaption>{}: {}</figcaption></figure>)",
      shown(width), shown(height), Html::data_url("image/png", paletted_png(pixels, width)),
      caption, range.text());
}

Html side_by_side(const Html& figures) {
  return Html::of(R"(<div class="plots">{}</div>)", figures);
}

}  // namespace shardsmith::report
