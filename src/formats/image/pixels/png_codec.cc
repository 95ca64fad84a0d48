#include <spng.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "formats/image/pixels/codecs.h"

namespace shardsmith::image {
namespace {

using PngContext = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

void check_png(int status) {
  if (status == SPNG_EMEM) throw std::bad_alloc();
  if (status != SPNG_OK && status != SPNG_EOI) {
    fail_decoding({.format = "PNG"}, spng_strerror(status));
  }
}

PngContext new_png_context(int flags) {
  PngContext png(spng_ctx_new(flags), spng_ctx_free);
  if (!png) throw std::bad_alloc();
  return png;
}

PngContext open_png(std::string_view file, const ImageInfo& info, spng_ihdr& header) {
  // Text and profiles are compressed too, and could expand without end.
  constexpr size_t kMostMetadataBytes = 64 << 20;
  PngContext png = new_png_context(0);
  check_png(spng_set_chunk_limits(png.get(), kMostMetadataBytes, kMostMetadataBytes));
  check_png(spng_set_png_buffer(png.get(), file.data(), file.size()));
  check_png(spng_get_ihdr(png.get(), &header));
  require_size(info, header.width, header.height);
  return png;
}

// By the colour type's bits: 1 is a palette, 2 colour and 4 alpha.
int channels_of(const spng_ihdr& header) {
  if (header.color_type == SPNG_COLOR_TYPE_INDEXED) return 1;
  return 1 + (header.color_type & 2) + (header.color_type >> 2);
}

int64_t packed_row_bytes(const StoredValues& picture) {
  return ((picture.width * picture.channels * picture.bits) + 7) / 8;
}

// Calls visit(value, byte, shift) for each value of rows that are packed as in the file. Values of
// 16 bits take that byte and the next.
template <typename Picture, typename Visit>
void for_each_packed(Picture& picture, uint8_t* rows, const Visit& visit) {
  auto value = picture.values.begin();
  for (int64_t y = 0; y < picture.height; ++y, rows += packed_row_bytes(picture)) {
    for (int64_t i = 0, bit = 0; i < picture.width * picture.channels; ++i, bit += picture.bits) {
      visit(*value++, rows + (bit / 8), 8 - picture.bits - (bit % 8));
    }
  }
}

std::vector<uint8_t> read_palette(spng_ctx* png) {
  spng_plte colours{};
  spng_trns alphas{};
  check_png(spng_get_plte(png, &colours));
  spng_get_trns(png, &alphas);
  std::vector<uint8_t> palette;
  for (uint32_t i = 0; i < colours.n_entries; ++i) {
    const spng_plte_entry& entry = colours.entries[i];
    const uint8_t alpha = i < alphas.n_type3_entries ? alphas.type3_alpha[i] : 255;
    palette.insert(palette.end(), {entry.red, entry.green, entry.blue, alpha});
  }
  return palette;
}

void write_palette(spng_ctx* png, const StoredValues& picture) {
  // Some writers leave out the colours of indices that they use, which a reader may then refuse.
  const uint32_t used = std::ranges::max(picture.values) + 1;
  spng_plte colours{.n_entries = std::max<uint32_t>(picture.palette.size() / 4, used)};
  spng_trns alphas{};
  for (size_t i = 0; i < picture.palette.size() / 4; ++i) {
    const uint8_t* const entry = &picture.palette[4 * i];
    colours.entries[i] = {entry[0], entry[1], entry[2]};
    alphas.type3_alpha[i] = entry[3];
    if (entry[3] != 255) alphas.n_type3_entries = i + 1;
  }
  check_png(spng_set_plte(png, &colours));
  if (alphas.n_type3_entries > 0) check_png(spng_set_trns(png, &alphas));
}

}  // namespace

Pixels decode_png(const DecodeRequest& request, Colours& colours) {
  spng_ihdr header{};
  const PngContext png = open_png(request.file, request.info, header);
  spng_trns transparent{};
  colours = {.is_grey = (header.color_type & 2) == 0,
             .has_alpha =
                 (header.color_type & 4) != 0 || spng_get_trns(png.get(), &transparent) == SPNG_OK};
  if (spng_iccp profile{}; request.wants_profile && spng_get_iccp(png.get(), &profile) == SPNG_OK) {
    colours.profile.assign(profile.profile, profile.profile_len);
  }
  const size_t row_bytes = size_t{4} * header.width;
  if (header.interlace_method != SPNG_INTERLACE_NONE) {
    Pixels pixels({0, 0, header.width, header.height});
    check_png(spng_decode_image(png.get(), pixels.row(0), row_bytes * header.height, SPNG_FMT_RGBA8,
                                SPNG_DECODE_TRNS));
    return pixels;
  }
  // A row follows from those above it, but none below the region is needed.
  Pixels pixels({0, request.region.top, header.width, request.region.height});
  check_png(spng_decode_image(png.get(), nullptr, 0, SPNG_FMT_RGBA8,
                              SPNG_DECODE_TRNS | SPNG_DECODE_PROGRESSIVE));
  for (int64_t y = -pixels.top; y < pixels.height; ++y) {
    check_png(spng_decode_row(png.get(), pixels.row(std::max<int64_t>(y, 0)), row_bytes));
  }
  return pixels;
}

StoredValues decode_png_values(std::string_view file, const ImageInfo& info) {
  spng_ihdr header{};
  const PngContext png = open_png(file, info, header);
  StoredValues picture{header.width, header.height, channels_of(header), header.bit_depth};
  if (header.color_type == SPNG_COLOR_TYPE_INDEXED) picture.palette = read_palette(png.get());
  std::vector<uint8_t> rows(packed_row_bytes(picture) * picture.height);
  check_png(spng_decode_image(png.get(), rows.data(), rows.size(), SPNG_FMT_RAW, 0));
  if (picture.bits == 8) {
    picture.values.assign(rows.begin(), rows.end());
    return picture;
  }
  picture.values.resize(picture.width * picture.height * picture.channels);
  for_each_packed(picture, rows.data(), [&](uint16_t& value, const uint8_t* byte, int64_t shift) {
    value = picture.bits == 16 ? (byte[0] << 8) | byte[1]
                               : (*byte >> shift) & ((1 << picture.bits) - 1);
  });
  return picture;
}

std::string encode_png(const StoredValues& picture, std::string_view profile,
                       std::string_view exif) {
  constexpr std::array<uint8_t, 4> kColourTypes = {0, 4, 2, 6};
  const PngContext png = new_png_context(SPNG_CTX_ENCODER);
  check_png(spng_set_option(png.get(), SPNG_ENCODE_TO_BUFFER, 1));
  spng_ihdr header{static_cast<uint32_t>(picture.width), static_cast<uint32_t>(picture.height),
                   static_cast<uint8_t>(picture.bits), kColourTypes.at(picture.channels - 1)};
  if (!picture.palette.empty()) header.color_type = SPNG_COLOR_TYPE_INDEXED;
  check_png(spng_set_ihdr(png.get(), &header));
  if (!picture.palette.empty()) write_palette(png.get(), picture);
  // The library only reads these.
  spng_iccp profile_chunk{"ICC profile", profile.size(), const_cast<char*>(profile.data())};
  if (!profile.empty()) check_png(spng_set_iccp(png.get(), &profile_chunk));
  spng_exif exif_chunk{exif.size(), const_cast<char*>(exif.data())};
  if (!exif.empty()) check_png(spng_set_exif(png.get(), &exif_chunk));

  std::vector<uint8_t> rows(packed_row_bytes(picture) * picture.height);
  for_each_packed(picture, rows.data(), [&](uint16_t value, uint8_t* byte, int64_t shift) {
    if (picture.bits == 16) {
      byte[0] = value >> 8;
      byte[1] = value & 255;
    } else {
      *byte |= value << shift;
    }
  });
  check_png(
      spng_encode_image(png.get(), rows.data(), rows.size(), SPNG_FMT_RAW, SPNG_ENCODE_FINALIZE));
  size_t size = 0;
  int status = SPNG_OK;
  const std::unique_ptr<void, decltype(&std::free)> bytes(
      spng_get_png_buffer(png.get(), &size, &status), std::free);
  check_png(status);
  return {static_cast<const char*>(bytes.get()), size};
}

}  // namespace shardsmith::image
