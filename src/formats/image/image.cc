#include "formats/image/image.h"

#include <fmt/core.h>

#include <optional>

#include "base/text.h"
#include "formats/image/walk.h"

namespace shardsmith {
namespace {

using namespace std::string_view_literals;

struct Format {
  std::string_view name;
  ImageInfo (*walk)(image::Bytes);
};

std::string_view four_at(std::string_view head, size_t at) {
  return at < head.size() ? head.substr(at, 4) : "";
}

// The brands follow "ftyp": the major one, a version, then the compatible ones.
std::optional<Format> detect_heif(std::string_view head) {
  head = head.substr(0, image::Bytes(head).big(0, 4));
  for (size_t at = 8; at < head.size(); at += 4) {
    const std::string_view brand = four_at(head, at);
    if (is_one_of(brand, {"avif", "avis"})) return Format{"AVIF", image::walk_heif};
    if (is_one_of(brand, {"heic", "heix", "heim", "heis", "hevc", "hevx", "hevm", "hevs"})) {
      return Format{"HEIC", image::walk_heif};
    }
  }
  return std::nullopt;
}

std::optional<Format> detect(std::string_view file) {
  const std::string_view head = file.substr(0, kImageSignatureBytes);
  if (head.starts_with("\xFF\xD8\xFF")) return Format{"JPEG", image::walk_jpeg};
  if (head.starts_with("\x89PNG\r\n\x1A\n")) return Format{"PNG", image::walk_png};
  if (head.starts_with("GIF87a") || head.starts_with("GIF89a")) {
    return Format{"GIF", image::walk_gif};
  }
  if (head.starts_with("RIFF") && four_at(head, 8) == "WEBP") {
    return Format{"WEBP", image::walk_webp};
  }
  if (is_one_of(four_at(head, 0), {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv})) {
    return Format{"TIFF", image::walk_tiff};
  }
  if (four_at(head, 4) == "ftyp") return detect_heif(head);
  // Text may start with "BM" too, but has no small header size after it.
  if (head.starts_with("BM") && four_at(head, 14).ends_with("\0\0\0"sv)) {
    return Format{"BMP", image::walk_bmp};
  }
  return std::nullopt;
}

std::string describe_other(std::string_view file) {
  if (file.empty()) return "the file is empty";
  const std::string start = ascii_lower(trim(file.substr(0, 256)));
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    return "it is an HTML page, not an image";
  }
  if (start.starts_with("version https://git-lfs")) return "it is a Git LFS pointer, not an image";
  return "it is not a JPEG, PNG, GIF, WebP, BMP, TIFF, AVIF or HEIC image";
}

ImageInfo walk_as(const std::optional<Format>& format, std::string_view file) {
  if (!format) throw BadImage("not an image", describe_other(file));
  try {
    ImageInfo info = format->walk(image::Bytes(file));
    info.format = format->name;
    return info;
  } catch (const image::CutOff&) {
    throw BadImage("cut off", fmt::format("the {} file is cut off", format->name));
  } catch (const image::Malformed& error) {
    throw BadImage("damaged",
                   fmt::format("the {} file is damaged: {}", format->name, error.what()));
  }
}

}  // namespace

ImageInfo probe_image(std::string_view file) { return walk_as(detect(file), file); }

ImageInfo probe_header(std::string_view file) {
  std::optional<Format> format = detect(file);
  if (format && format->name == "JPEG") format->walk = image::walk_jpeg_header;
  return walk_as(format, file);
}

bool has_image_signature(std::string_view head) { return detect(head).has_value(); }

bool is_image_extension(std::string_view extension) {
  return is_one_of(extension, {"jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "gif", "webp",
                               "bmp", "tif", "tiff", "avif", "avifs", "heic", "heif"});
}

}  // namespace shardsmith
