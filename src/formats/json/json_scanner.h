#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "io/reader.h"

namespace shardsmith {

/// Cuts UTF-8 text into records, without parsing them: the lines of JSON Lines, the elements of a
/// JSON array, or objects that are printed over several lines. Throws DataError where one of the
/// last two is cut off or loses its structure.
class JsonScanner {
 public:
  explicit JsonScanner(io::Reader input);

  struct Record {
    /// Valid until the next call.
    std::string_view text;
    int64_t line;
  };
  std::optional<Record> next();

  int64_t file_position() const { return input_.file_position(); }

 private:
  bool skip_space();
  bool has_byte(size_t at);
  size_t line_length();
  size_t value_length();
  bool enter_element();
  [[noreturn]] void malformed(std::string_view cause) const;

  io::Reader input_;
  int64_t line_ = 1;
  char line_break_ = '\n';
  bool by_lines_ = true;
  bool in_array_ = false;
};

}  // namespace shardsmith
