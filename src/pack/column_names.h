#pragma once

// The names that people usually give their columns. Letter case and separators do not count.

#include <algorithm>
#include <string_view>

#include "base/text.h"
#include "pack/settings.h"

namespace shardsmith {

/// The names that are tried first for an image's path.
inline bool is_usual_path_name(std::string_view name) {
  return is_one_of(name_key(name), {"imgpath", "imagepath", "filename", "path"});
}

inline bool is_other_path_name(std::string_view name) {
  return is_one_of(name_key(name), {"filepath", "imagefile", "imagename", "image", "img", "file"});
}

/// Names for a column of images' bytes, beside those for a path.
inline bool is_image_name(std::string_view name) {
  return is_one_of(name_key(name), {"imagebytes", "binary", "jpg", "jpeg", "png", "webp"});
}

/// Whether the text recipe would take this column's text.
inline bool is_text_column(std::string_view name, const Settings& settings) {
  return !settings.tokenizer.empty() &&
         name_key(name) == (settings.text_column.empty() ? "text" : name_key(settings.text_column));
}

/// The names that are tried first for a column of arrays.
inline bool is_array_name(std::string_view name) {
  return is_one_of(name_key(name), {"array", "arraypath", "npy", "b2nd"});
}

inline bool is_array_column(std::string_view name, const Settings& settings) {
  return settings.arrays &&
         (is_array_name(name) ||
          std::ranges::count(settings.array_column, name_key(name), name_key) > 0);
}

/// Whether the pack would store the files that this column names.
inline bool is_packed_column(std::string_view name, const Settings& settings, bool packs_images) {
  const std::string key = name_key(name);
  const bool is_usual = is_one_of(key, {"path", "filepath", "filename", "file"});
  if (settings.arrays) {
    return settings.array_column.empty()
               ? is_array_name(name) || is_usual
               : std::ranges::count(settings.array_column, key, name_key) > 0;
  }
  if (settings.samples) {
    return settings.sample_column.empty()
               ? is_usual || is_one_of(key, {"cgns", "samplepath", "folder", "sample"})
               : key == name_key(settings.sample_column);
  }
  return packs_images &&
         (settings.image_column.empty() ? is_usual_path_name(name) || is_other_path_name(name)
                                        : key == name_key(settings.image_column));
}

/// A column of such a name is text in a CSV, whatever its values look like.
inline bool is_text_name(std::string_view name) {
  const std::string key = name_key(name);
  const std::string lower = ascii_lower(trim(name));
  const bool in_a_language =
      lower.size() == 7 && lower.starts_with("text") && key.size() == 6 && key != "textid";
  const bool caption = key.starts_with("caption") && key.size() <= 9 && key != "captionid";
  return in_a_language || caption || key.ends_with("caption") || key.ends_with("prompt") ||
         is_one_of(key, {"text", "alt", "alttext", "title", "description", "tags", "sentence",
                         "content", "md5"}) ||
         is_usual_path_name(name) || is_other_path_name(name);
}

}  // namespace shardsmith
