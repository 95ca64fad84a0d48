#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv/csv_record.h"

namespace shardsmith {

/// What the caller knows of a file.
struct CsvHints {
  std::optional<char> delimiter;
  /// Wins a tie between delimiters.
  char likely_delimiter = ',';
  /// Whether a word is a usual name for a column, which marks its line as the header.
  std::function<bool(std::string_view)> is_usual_name;
  /// Whether a first line is a path, which makes the file a list of paths without a header.
  std::function<bool(std::string_view)> is_path;
};

struct CsvLayout {
  CsvDialect dialect;
  /// Trimmed. Some may be empty; there are none if the file is blank.
  std::vector<std::string> names;
  /// Where the first row starts.
  size_t first_byte = 0;
  int64_t first_line = 1;
  /// The first line of text above the header, if any.
  std::string title;
};

/// Finds the delimiter, the line ending and the header in the start of a file. Returns nothing if
/// the sample, which `ended` says is the whole file, is too short to tell.
std::optional<CsvLayout> detect_layout(std::string_view sample, bool ended, const CsvHints& hints);

}  // namespace shardsmith
