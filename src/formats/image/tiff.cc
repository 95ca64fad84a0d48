// A TIFF is a chain of directories, one for each picture. An entry has a tag, a type, a count, and
// its values or, if they do not fit, their offset. BigTIFF widens counts and offsets to 64 bits.
// EXIF is a TIFF without pixels.

#include <array>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "formats/image/walk.h"

namespace shardsmith::image {
namespace {

using namespace std::string_view_literals;

enum Tag : uint16_t {
  kSubfileType = 254,
  kWidth = 256,
  kHeight = 257,
  kStripOffsets = 273,
  kOrientation = 274,
  kStripBytes = 279,
  kTileOffsets = 324,
  kTileBytes = 325,
  kSubDirectories = 330,
  kXmp = 700,
};

class Tiff {
 public:
  struct Entry {
    uint64_t width;
    uint64_t count;
    uint64_t at;
  };

  struct Directory {
    std::map<uint64_t, Entry> entries;
    uint64_t next_at = 0;
  };

  explicit Tiff(Bytes file)
      : file_(file), big_endian_(file.byte(0) == 'M'), word_(number(2, 2) == 43 ? 8 : 4) {}

  uint64_t first() const { return number(word_, word_); }
  uint64_t next(const Directory& directory) const { return number(directory.next_at, word_); }

  Directory directory(uint64_t at) {
    constexpr std::array<uint64_t, 19> kTypeWidths = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4,
                                                      8, 4, 8, 4, 0, 0, 8, 8, 8};
    const uint64_t count_width = word_ == 8 ? 8 : 2;
    Directory directory;
    uint64_t left = number(at, count_width);
    for (at += count_width; left > 0; --left, at += 4 + (2 * word_)) {
      spend(1);
      const uint64_t type = number(at + 2, 2);
      Entry entry{type < kTypeWidths.size() ? kTypeWidths[type] : 0, number(at + 4, word_),
                  at + 4 + word_};
      if (entry.width == 0 || entry.count == 0) continue;
      if (entry.count > word_ / entry.width) entry.at = number(entry.at, word_);
      directory.entries.emplace(number(at, 2), entry);
    }
    directory.next_at = at;
    return directory;
  }

  uint64_t value(const Directory& directory, Tag tag, uint64_t index = 0) const {
    const auto found = directory.entries.find(tag);
    if (found == directory.entries.end() || index >= found->second.count) return 0;
    return number(found->second.at + (index * found->second.width), found->second.width);
  }

  std::string_view text(const Entry& entry) const {
    if (entry.count > file_.size()) throw CutOff();
    return file_.text(entry.at, entry.count * entry.width);
  }

  // Checks that the file holds each strip or tile, and returns whether there are any.
  bool require_pixels(const Directory& directory, Tag offsets, Tag lengths) {
    const auto found = directory.entries.find(offsets);
    if (found == directory.entries.end()) return false;
    spend(std::size(text(found->second)) / found->second.width);
    for (uint64_t i = 0; i < found->second.count; ++i) {
      file_.require(value(directory, offsets, i), value(directory, lengths, i));
    }
    return true;
  }

 private:
  uint64_t number(uint64_t at, uint64_t width) const {
    return big_endian_ ? file_.big(at, width) : file_.little(at, width);
  }

  // An honest file has fewer entries and strips than bytes.
  void spend(uint64_t steps) {
    steps_ += steps;
    if (steps_ > file_.size()) throw Malformed("its directories overlap");
  }

  Bytes file_;
  bool big_endian_;
  uint64_t word_;
  uint64_t steps_ = 0;
};

int valid_orientation(uint64_t value) { return value <= 8 ? static_cast<int>(value) : 0; }

}  // namespace

ImageInfo walk_tiff(Bytes file) {
  Tiff tiff(file);
  std::optional<ImageInfo> info;
  bool is_thumbnail = false;
  int exif = 0;
  int xmp = 0;
  std::set<uint64_t> seen = {0};
  for (std::vector<uint64_t> waiting = {tiff.first()}; !waiting.empty();) {
    const uint64_t at = waiting.back();
    waiting.pop_back();
    if (!seen.insert(at).second) continue;
    const Tiff::Directory directory = tiff.directory(at);
    for (const auto& [tag, entry] : directory.entries) {
      const std::string_view values = tiff.text(entry);
      if (tag == kXmp && !info) xmp = xmp_orientation(values);
    }
    waiting.push_back(tiff.next(directory));
    const bool has_pixels = tiff.require_pixels(directory, kStripOffsets, kStripBytes) ||
                            tiff.require_pixels(directory, kTileOffsets, kTileBytes);
    // A first picture that is marked as reduced gives way to the first that is not.
    const bool reduced = (tiff.value(directory, kSubfileType) & 1) != 0;
    if (has_pixels && (!info || (is_thumbnail && !reduced))) {
      info = sized(tiff.value(directory, kWidth), tiff.value(directory, kHeight));
      is_thumbnail = reduced;
      if (exif == 0) exif = valid_orientation(tiff.value(directory, kOrientation));
      if (reduced) waiting.push_back(tiff.value(directory, kSubDirectories));
    }
  }
  if (!info) throw Malformed("it holds no image");
  info->orientation = chosen_orientation(exif, xmp);
  return *info;
}

int exif_orientation(std::string_view exif) {
  while (exif.size() >= 6 && exif.starts_with("Exif\0"sv)) exif.remove_prefix(6);
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return 0;
  try {
    Tiff tiff{Bytes(exif)};
    return valid_orientation(tiff.value(tiff.directory(tiff.first()), kOrientation));
  } catch (const CutOff&) {
    return 0;
  } catch (const Malformed&) {
    return 0;
  }
}

int xmp_orientation(std::string_view xmp) {
  for (const std::string_view lead :
       {"tiff:Orientation=\""sv, "tiff:Orientation='"sv, "<tiff:Orientation>"sv}) {
    const size_t at = xmp.find(lead);
    if (at != std::string_view::npos && at + lead.size() < xmp.size()) {
      return valid_orientation(static_cast<uint8_t>(xmp[at + lead.size()] - '0'));
    }
  }
  return 0;
}

}  // namespace shardsmith::image
