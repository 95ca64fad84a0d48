#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shardsmith {

struct CsvDialect {
  /// Without one, each line is a single value.
  std::optional<char> delimiter;
  /// Lines end in CR alone. Otherwise a CR ends a line only before LF.
  bool bare_cr = false;
  /// The space after a delimiter belongs to the delimiter.
  bool padded = false;
};

/// The values of consecutive cells, without their quoting.
class Cells {
 public:
  size_t size() const { return ends_.size() - 1; }
  std::string_view operator[](size_t i) const { return text(i, i + 1); }
  /// The values of cells `begin` up to `end`, with nothing between.
  std::string_view text(size_t begin, size_t end) const {
    return std::string_view(bytes_).substr(ends_[begin], ends_[end] - ends_[begin]);
  }

  void append(std::string_view part) { bytes_ += part; }
  void end_cell() { ends_.push_back(bytes_.size()); }
  void truncate(size_t cells) {
    ends_.resize(cells + 1);
    bytes_.resize(ends_.back());
  }

 private:
  std::string bytes_;
  std::vector<size_t> ends_ = {0};
};

struct CsvRecord {
  enum class Status : uint8_t {
    kComplete,
    kNeedsMore,
    /// A quote opens a value that does not close properly. The record is then that one line.
    kStrayQuote,
    /// A quote in a quoted value is written \" instead of "". Likewise one line.
    kBackslashQuote,
  };
  Status status = Status::kComplete;
  /// Its length, with the line break.
  size_t bytes = 0;
  int64_t lines = 1;
  bool quoted = false;
  /// A value starts with a quote that closes early on the same line, and was taken as typed.
  bool loose_quote = false;
};

/// Reads the record that starts `text`, as in RFC 4180, adding its cells only if it is complete.
/// `ended` says that nothing follows the text.
CsvRecord parse_record(std::string_view text, bool ended, const CsvDialect& dialect, Cells& cells);

}  // namespace shardsmith
