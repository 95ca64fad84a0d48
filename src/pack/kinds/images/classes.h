#pragma once

// --labels. All inputs are surveyed before the first row is packed, so that a class has one number
// in every split, task and worker.

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pack/kind.h"

namespace shardsmith {

struct Classes {
  /// By number.
  std::vector<std::string> names;
  /// For each tree of folders, the name of the class at each ClassFolder::path.
  std::vector<std::map<std::string, std::string>> trees;
  /// For each input that was surveyed, its tree, or -1 if a column gives its classes.
  std::map<std::string, int> inputs;
  /// The inverse of `names`.
  std::map<std::string, int64_t> numbers;

  std::string to_json() const;
  static Classes from_json(std::string_view text);

  /// Null for a row without a class. Throws DataError for a class that the survey has not seen.
  DataPtr labels_of(const Rows& rows, const InputFile& input, const Settings& settings) const;
};

/// The classes of the version that is kept, if any, and then those that are new in the inputs.
/// Throws DataError if there are none.
Classes survey_classes(std::span<const InputFile> inputs, const KeptVersion* kept,
                       const SourceContext& context);

/// Mentions --labels if the folders of an input look like classes.
void hint_at_class_folders(std::span<const InputFile> inputs, Warnings& warnings);

bool is_class_column_name(std::string_view column);
/// The column that gives the rows' classes in place of their folders, if they have one.
std::optional<size_t> find_class_column(const std::vector<std::string>& names);

struct ClassColumn {
  /// Empty for a row without a class.
  std::vector<std::string> by_row;
  /// All of its names in their order, if it is a ClassLabel already.
  std::vector<std::string> declared;
};
/// Throws DataError if that column is neither text nor integers.
std::optional<ClassColumn> read_class_column(const Rows& rows, const InputFile& input);

/// Of each row's image. Empty for a row that does not say.
std::vector<std::string> image_paths(const Rows& rows, const InputFile& input,
                                     const Settings& settings);

}  // namespace shardsmith
