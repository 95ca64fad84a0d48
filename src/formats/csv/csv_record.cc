#include "formats/csv/csv_record.h"

#include <algorithm>

namespace shardsmith {
namespace {

using Status = CsvRecord::Status;
constexpr size_t kNowhere = std::string_view::npos;

class RecordParser {
 public:
  RecordParser(std::string_view text, bool ended, const CsvDialect& dialect, Cells& cells)
      : text_(text), ended_(ended), dialect_(dialect), cells_(cells) {}

  CsvRecord parse() {
    if (!find_line_end(0)) return {.status = Status::kNeedsMore};
    const size_t first_line_bytes = next_line_;
    while (true) {
      const bool opens_quote = at_ < line_end_ && text_[at_] == '"';
      const Status status = opens_quote ? read_quoted() : read_plain();
      if (status != Status::kComplete) return {.status = status, .bytes = first_line_bytes};
      cells_.end_cell();
      if (at_ == line_end_) break;
      ++at_;
      if (dialect_.padded && at_ < line_end_ && text_[at_] == ' ') ++at_;
    }
    record_.bytes = next_line_;
    return record_;
  }

 private:
  // Returns false if the line's end has not been read yet.
  bool find_line_end(size_t from) {
    if (dialect_.bare_cr) {
      line_end_ = text_.find_first_of("\r\n", from);
      if (!ended_ && line_end_ == text_.size() - 1) return false;
    } else {
      line_end_ = text_.find('\n', from);
    }
    if (line_end_ == kNowhere && !ended_) return false;
    line_end_ = std::min(line_end_, text_.size());
    next_line_ = std::min(line_end_ + (text_.substr(line_end_, 2) == "\r\n" ? 2 : 1), text_.size());
    while (line_end_ > from && text_[line_end_ - 1] == '\r') --line_end_;
    return true;
  }

  Status read_plain() {
    std::string_view value = text_.substr(at_, line_end_ - at_);
    if (dialect_.delimiter) value = value.substr(0, value.find(*dialect_.delimiter));
    cells_.append(value);
    at_ += value.size();
    return Status::kComplete;
  }

  Status read_quoted() {
    size_t close = at_ + 1;
    for (;; close += 2) {
      close = text_.find('"', close);
      if (close == kNowhere) return ended_ ? Status::kStrayQuote : Status::kNeedsMore;
      if (close + 1 == text_.size() && !ended_) return Status::kNeedsMore;
      if (text_.substr(close, 2) != "\"\"") break;
    }
    std::string_view value = text_.substr(at_ + 1, close - at_ - 1);
    const bool spans_lines = close > line_end_;
    if (spans_lines && !find_line_end(close)) return Status::kNeedsMore;
    size_t after = close + 1;
    while (after < line_end_ && text_[after] == ' ' && dialect_.delimiter != ' ') ++after;
    if (after < line_end_ && text_[after] != dialect_.delimiter) {
      if (spans_lines) return Status::kStrayQuote;
      if (value.ends_with('\\')) return Status::kBackslashQuote;
      record_.loose_quote = true;
      return read_plain();
    }
    if (spans_lines) record_.lines += std::ranges::count(value, dialect_.bare_cr ? '\r' : '\n');
    for (size_t quote = value.find('"'); quote != kNowhere; quote = value.find('"')) {
      cells_.append(value.substr(0, quote + 1));
      value.remove_prefix(quote + 2);
    }
    cells_.append(value);
    record_.quoted = true;
    at_ = after;
    return Status::kComplete;
  }

  std::string_view text_;
  bool ended_;
  const CsvDialect& dialect_;
  Cells& cells_;
  CsvRecord record_;
  size_t at_ = 0;
  size_t line_end_ = 0;
  size_t next_line_ = 0;
};

}  // namespace

CsvRecord parse_record(std::string_view text, bool ended, const CsvDialect& dialect, Cells& cells) {
  const size_t before = cells.size();
  const CsvRecord record = RecordParser(text, ended, dialect, cells).parse();
  if (record.status != Status::kComplete) cells.truncate(before);
  return record;
}

}  // namespace shardsmith
