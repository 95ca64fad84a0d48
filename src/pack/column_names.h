#pragma once

// The names that people usually give their columns. Letter case and separators do not count.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/warnings.h"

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

/// The one spelling of each column's name, so that "Image Path" in one text file and "image_path"
/// in another fill one column. The first that is added wins.
class Spellings {
 public:
  void add(const std::vector<std::string>& names);
  /// Adds the names that the recipe knows.
  void add_usual(const std::vector<std::string>& names);

  /// What the columns of one file are called. `warnings` hears of any but the usual ones.
  std::vector<std::string> of(std::vector<std::string> names, const std::string& input,
                              Warnings& warnings) const;

 private:
  struct Known {
    /// The recipe's, if it knows the name.
    std::string usual;
    /// In earlier rows. With several, they are different columns.
    std::vector<std::string> seen;
  };
  /// By name_key.
  std::map<std::string, Known> known_;
};

}  // namespace shardsmith
