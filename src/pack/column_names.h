#pragma once

// The names that people usually give their columns. Letter case and separators do not count.

#include <string_view>

#include "base/text.h"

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
