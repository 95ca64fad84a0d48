#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/warnings.h"

namespace shardsmith {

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
