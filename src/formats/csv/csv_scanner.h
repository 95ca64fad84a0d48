#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/warnings.h"
#include "formats/csv/csv_layout.h"
#include "io/reader.h"

namespace shardsmith {

/// Reads the rows of UTF-8 CSV or TSV, passing over blank ones. Throws DataError, with the line,
/// for text that is not UTF-8 and for a header that names a column twice.
class CsvScanner {
 public:
  CsvScanner(io::Reader input, const CsvHints& hints, Warnings& warnings);

  const std::vector<std::string>& names() const { return layout_.names; }

  struct Row {
    int64_t line;
    /// If this is empty, a cell for each name was added. If not, none was, and `text` is the row.
    std::string problem;
    std::string text;
  };
  std::optional<Row> next(Cells& cells);

  /// The cells of the good rows in the next `bytes` bytes, which stay unread.
  Cells look_ahead(size_t bytes);

  int64_t file_position() const { return input_.file_position(); }

 private:
  CsvRecord read_record(Cells& cells);
  std::optional<std::string> fit(const CsvRecord& record, Cells& cells, size_t first) const;
  void warn_of_quotes(const CsvRecord& record, const Cells& cells, size_t first);
  void require_utf8(std::string_view text, int64_t line) const;

  io::Reader input_;
  Warnings& warnings_;
  CsvLayout layout_;
  int64_t line_ = 1;
  bool warned_of_loose_quote_ = false;
};

}  // namespace shardsmith
