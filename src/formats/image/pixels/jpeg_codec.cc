// libjpeg reports an error through a callback that must not return. Ours throws.

// clang-format off
#include <cstdio>  // jpeglib.h needs it first.
#include <jpeglib.h>
#include <jerror.h>
#include <jpegint.h>
// clang-format on

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>

#include "formats/image/pixels/codecs.h"
#include "formats/image/pixels/jpeg_scan.h"

namespace shardsmith::image {
namespace {

// Each scan of a progressive file passes over the whole picture, and real files have about ten.
constexpr int kMostScans = 500;

[[noreturn]] void throw_jpeg_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> text{};
  state->err->format_message(state, text.data());
  if (state->err->msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
  fail_decoding({.format = "JPEG"}, text.data());
}

// After these warnings the library makes pixels up. The others are of harmless oddities.
void throw_if_pixels_are_lost(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  if (level < 0 && (code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                    code == JWRN_JPEG_EOF || code == JWRN_MUST_RESYNC)) {
    throw_jpeg_error(state);
  }
}

void limit_scans(j_common_ptr state) {
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMostScans) {
    fail_decoding({.format = "JPEG"}, "it has more than 500 scans");
  }
}

template <typename State>
struct JpegSession : State {
  JpegSession() : State() {
    this->err = jpeg_std_error(&errors);
    errors.error_exit = throw_jpeg_error;
    errors.emit_message = throw_if_pixels_are_lost;
  }
  JpegSession(const JpegSession&) = delete;
  JpegSession& operator=(const JpegSession&) = delete;
  ~JpegSession() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }

  jpeg_error_mgr errors{};
};

// Adobe's files, which are all that there are, store the inks inverted.
void inks_to_light(const Pixels& pixels) {
  for (uint8_t* pixel = pixels.row(0); pixel != pixels.row(pixels.height); pixel += 4) {
    for (int c = 0; c < 3; ++c) pixel[c] = static_cast<uint8_t>(premultiplied(pixel[c], pixel[3]));
    pixel[3] = 255;
  }
}

// Before version 3, libjpeg-turbo crops and skips wrongly with rarer kinds of subsampling.
bool has_usual_sampling(const jpeg_decompress_struct& jpeg) {
  return jpeg.max_h_samp_factor <= 2 && jpeg.max_v_samp_factor <= 2;
}

// Takes the place of the library's entropy decoder, which is a module that it calls for each MCU.
// The library has checked the tables when this is made.
class ScanModule {
 public:
  // `left` is where the crop starts.
  ScanModule(jpeg_decompress_struct& jpeg, int64_t left, int reduction)
      : scan_({reinterpret_cast<const char*>(jpeg.src->next_input_byte), jpeg.src->bytes_in_buffer},
              blocks_of(jpeg), jpeg.restart_interval) {
    const int64_t mcu_width =
        (jpeg.num_components == 1 ? 1 : jpeg.max_h_samp_factor) * DCTSIZE / reduction;
    first_ = left / mcu_width;
    last_ = (left + jpeg.output_width - 1) / mcu_width;
    jpeg.client_data = this;
    jpeg.entropy->decode_mcu = decode_mcu;
  }

  static bool suits(jpeg_decompress_struct& jpeg) {
    return !jpeg.progressive_mode && !jpeg.arith_code && !jpeg_has_multiple_scans(&jpeg) &&
           jpeg.data_precision == 8;
  }

 private:
  std::vector<JpegScan::Block> blocks_of(const jpeg_decompress_struct& jpeg) {
    const auto table_of = [&](const JHUFF_TBL* table, bool is_ac) {
      const std::span<const uint8_t, 16> counts(table->bits + 1, 16);
      return &tables_.try_emplace(table, counts, table->huffval, is_ac).first->second;
    };
    std::vector<JpegScan::Block> blocks;
    for (const int component : std::span(jpeg.MCU_membership, jpeg.blocks_in_MCU)) {
      const jpeg_component_info& about = *jpeg.cur_comp_info[component];
      blocks.push_back({component, table_of(jpeg.dc_huff_tbl_ptrs[about.dc_tbl_no], false),
                        table_of(jpeg.ac_huff_tbl_ptrs[about.ac_tbl_no], true)});
    }
    return blocks;
  }

  // There are no blocks in the rows that are skipped.
  static boolean decode_mcu(j_decompress_ptr jpeg, JBLOCKROW* blocks) {
    ScanModule& self = *static_cast<ScanModule*>(jpeg->client_data);
    const int64_t column = self.column_++;
    if (self.column_ == jpeg->MCUs_per_row) self.column_ = 0;
    const bool is_wanted = blocks != nullptr && column >= self.first_ && column <= self.last_;
    is_wanted ? self.scan_.read(blocks) : self.scan_.skip();
    return TRUE;
  }

  std::map<const JHUFF_TBL*, HuffmanTable> tables_;
  JpegScan scan_;
  int64_t first_;
  int64_t last_;
  int64_t column_ = 0;
};

std::string read_profile(jpeg_decompress_struct& jpeg) {
  JOCTET* bytes = nullptr;
  unsigned size = 0;
  if (!jpeg_read_icc_profile(&jpeg, &bytes, &size)) return {};
  const std::unique_ptr<JOCTET, decltype(&std::free)> owner(bytes, std::free);
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

Pixels decode_jpeg(const DecodeRequest& request, Colours& colours) {
  JpegSession<jpeg_decompress_struct> jpeg;
  jpeg_create_decompress(&jpeg);
  jpeg_progress_mgr progress{.progress_monitor = limit_scans};
  jpeg.progress = &progress;
  jpeg_mem_src(&jpeg, reinterpret_cast<const uint8_t*>(request.file.data()), request.file.size());
  if (request.wants_profile) jpeg_save_markers(&jpeg, JPEG_APP0 + 2, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  require_size(request.info, jpeg.image_width, jpeg.image_height);
  const bool has_inks = jpeg.num_components == 4;
  colours = {.is_grey = jpeg.num_components == 1, .is_lossy = true};
  if (request.wants_profile && !has_inks) colours.profile = read_profile(jpeg);
  jpeg.out_color_space = has_inks ? JCS_CMYK : JCS_EXT_RGBA;
  jpeg.scale_denom = request.reduction;
  jpeg_start_decompress(&jpeg);

  const Region& wanted = request.region;
  JDIMENSION left = 0;
  if (has_usual_sampling(jpeg)) {
    // Chroma is interpolated from its neighbours, which the crop's outermost columns lack.
    constexpr int64_t kMargin = 2;
    left = std::max<int64_t>(wanted.left - kMargin, 0);
    JDIMENSION width =
        std::min<int64_t>(wanted.left + wanted.width + kMargin, jpeg.output_width) - left;
    jpeg_crop_scanline(&jpeg, &left, &width);
  }
  std::optional<ScanModule> scan;
  if (ScanModule::suits(jpeg)) scan.emplace(jpeg, left, request.reduction);
  if (has_usual_sampling(jpeg) && wanted.top > 0) jpeg_skip_scanlines(&jpeg, wanted.top);
  const int64_t top = jpeg.output_scanline;
  Pixels pixels({left, top, jpeg.output_width, wanted.top + wanted.height - top});
  for (int64_t y = 0; y < pixels.height;) {
    std::array<JSAMPROW, 16> rows{};
    const int64_t count = std::min(std::ssize(rows), pixels.height - y);
    for (int64_t i = 0; i < count; ++i) rows[i] = pixels.row(y + i);
    y += jpeg_read_scanlines(&jpeg, rows.data(), count);
  }
  if (has_inks) inks_to_light(pixels);
  return pixels;
}

std::string encode_jpeg(const Pixels& pixels, const Colours& colours, int quality,
                        std::string_view exif) {
  // The library grows this as it writes, and tells its last place when it is asked to finish.
  struct Output {
    ~Output() { std::free(bytes); }
    uint8_t* bytes = nullptr;
    unsigned long size = 0;
  } output;
  JpegSession<jpeg_compress_struct> jpeg;
  jpeg_create_compress(&jpeg);
  jpeg_mem_dest(&jpeg, &output.bytes, &output.size);
  jpeg.image_width = pixels.width;
  jpeg.image_height = pixels.height;
  jpeg.input_components = 4;
  jpeg.in_color_space = JCS_EXT_RGBA;
  jpeg_set_defaults(&jpeg);
  if (colours.is_grey) jpeg_set_colorspace(&jpeg, JCS_GRAYSCALE);
  jpeg_set_quality(&jpeg, quality, TRUE);
  try {
    jpeg_start_compress(&jpeg, TRUE);
    if (!exif.empty()) {
      const std::string segment = std::string("Exif\0\0", 6).append(exif);
      jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(segment.data()),
                        segment.size());
    }
    if (!colours.profile.empty()) {
      jpeg_write_icc_profile(&jpeg, reinterpret_cast<const JOCTET*>(colours.profile.data()),
                             colours.profile.size());
    }
    for (int64_t y = 0; y < pixels.height; ++y) {
      JSAMPROW row = pixels.row(y);
      jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
  } catch (...) {
    jpeg.dest->term_destination(&jpeg);
    throw;
  }
  return {reinterpret_cast<const char*>(output.bytes), output.size};
}

}  // namespace shardsmith::image
