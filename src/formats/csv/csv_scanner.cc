#include "formats/csv/csv_scanner.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"

namespace shardsmith {
namespace {

// A longer record is taken for a quote that never closes, or refused if it is one line.
constexpr size_t kLongestCsvRecord = 128 << 20;

using Status = CsvRecord::Status;

bool is_number(std::string_view cell) {
  return parse_number<double>(cell) && is_digits(cell.substr(cell.size() - 1));
}

// What makes two cells look like values of one column: being numbers, or sharing an extension.
std::string look_of(std::string_view cell) {
  if (is_number(cell)) return "0";
  const std::string extension = extension_of(cell);
  return extension.size() <= 4 ? extension : "";
}

// A stray opening quote that meets a stray closing one makes valid CSV. The sign is a line of the
// value that, read alone, looks like the record that holds it.
bool looks_like_swallowed_rows(const Cells& cells, size_t first, size_t column,
                               const CsvDialect& dialect) {
  const size_t columns = cells.size() - first;
  std::string rest(cells[first + column]);
  for (size_t i = column + 1; i < columns; ++i) {
    (rest += dialect.delimiter.value_or(',')) += cells[first + i];
  }
  Cells last;
  parse_record(std::string_view(rest).substr(rest.find_last_of("\r\n") + 1), true, dialect, last);
  if (last.size() != columns) return false;
  for (size_t i = 0; i < column; ++i) {
    if (look_of(last[i]) != look_of(cells[first + i])) return false;
  }
  for (size_t i = 0; i < column; ++i) {
    if (!look_of(last[i]).empty()) return true;
  }
  // Text before the quote gives no sign, so the first line has to be a whole row by itself.
  Cells opening;
  parse_record(cells[first + column], true, dialect, opening);
  return columns > column + 1 && opening.size() == columns - column &&
         look_of(opening[1]) == look_of(cells[first + column + 1]) && !look_of(opening[1]).empty();
}

}  // namespace

CsvScanner::CsvScanner(io::Reader input, const CsvHints& hints, Warnings& warnings)
    : input_(std::move(input)), warnings_(warnings) {
  for (size_t bytes = 64 << 10;; bytes *= 4) {
    const std::string_view sample = input_.peek(bytes);
    if (auto layout = detect_layout(sample, sample.size() < bytes, hints)) {
      layout_ = std::move(*layout);
      require_utf8(sample.substr(0, layout_.first_byte), 1);
      break;
    }
    if (bytes >= 16 << 20) fail<DataError>("{}: no header ends in its first 16 MiB", input_.name());
  }
  input_.consume(layout_.first_byte);
  line_ = layout_.first_line;
  if (!layout_.title.empty()) {
    warnings_.add(
        fmt::format("{}: line {} is read as the header, and the text above it is left out: {}",
                    input_.name(), line_ - 1, printable(layout_.title, 60)));
  }
  // pandas numbers the columns that have no names, from 0.
  if (!names().empty() && names()[0] != "0" && std::ranges::any_of(names(), is_number)) {
    warnings_.add(
        fmt::format("{}: line {} is read as the header, though it holds a number. If it is a row, "
                    "put a header above it.",
                    input_.name(), line_ - 1));
  }
  std::set<std::string_view> seen;
  for (const std::string& name : names()) {
    if (!name.empty() && !seen.insert(name).second) {
      fail<DataError>("{}:{}: the header names two columns '{}'. Rename one.", input_.name(),
                      line_ - 1, printable(name));
    }
  }
}

void CsvScanner::require_utf8(std::string_view text, int64_t line) const {
  if (is_utf8(text)) return;
  const char line_break = layout_.dialect.bare_cr ? '\r' : '\n';
  for (; is_utf8(text.substr(0, text.find(line_break))); ++line) {
    text.remove_prefix(text.find(line_break) + 1);
  }
  fail<DataError>(
      "{}:{}: the text is not UTF-8: {}. Name its encoding, as in --encoding gb18030 or --encoding "
      "windows-1252.",
      input_.name(), line, printable(trim(text.substr(0, text.find(line_break))), 80));
}

CsvRecord CsvScanner::read_record(Cells& cells) {
  while (true) {
    const std::string_view text = input_.buffered().substr(0, kLongestCsvRecord);
    const CsvRecord record = parse_record(text, input_.ended() && text.size() < kLongestCsvRecord,
                                          layout_.dialect, cells);
    if (record.status != Status::kNeedsMore) return record;
    if (text.size() == kLongestCsvRecord) {
      const size_t line_end = text.find(layout_.dialect.bare_cr ? '\r' : '\n');
      if (line_end != std::string_view::npos) {
        return {.status = Status::kStrayQuote, .bytes = line_end + 1};
      }
      fail<DataError>("{}:{}: the line is longer than the limit of 128 MiB", input_.name(), line_);
    }
    input_.peek(std::min(text.size() + 1 + (text.size() / 2), kLongestCsvRecord));
  }
}

// Leaves a cell for each name and returns an empty text, or leaves none and returns the problem, or
// leaves none and returns nothing for a blank row.
std::optional<std::string> CsvScanner::fit(const CsvRecord& record, Cells& cells,
                                           size_t first) const {
  if (record.status == Status::kStrayQuote) return "a quote opens a value and does not close it";
  if (record.status == Status::kBackslashQuote) {
    return R"(a quote is written \" where CSV needs "")";
  }
  const size_t wanted = names().size();
  const size_t found = cells.size() - first;
  std::optional<std::string> problem;
  if (!trim(cells.text(first, cells.size())).empty() || (record.quoted && wanted == 1)) {
    const bool fits = found >= wanted && cells.text(first + wanted, cells.size()).empty();
    bool repeats_header = fits && wanted > 1;
    for (size_t i = 0; repeats_header && i < wanted; ++i) {
      repeats_header = cells[first + i] == names()[i];
    }
    if (fits && !repeats_header) {
      cells.truncate(first + wanted);
      return "";
    }
    problem =
        repeats_header
            ? "the row repeats the header"
            : fmt::format("the row has {} where the header has {}{}",
                          format_count(static_cast<int64_t>(found), "value"), wanted,
                          found > wanted ? "; a value that holds the delimiter needs quotes" : "");
  }
  cells.truncate(first);
  return problem;
}

void CsvScanner::warn_of_quotes(const CsvRecord& record, const Cells& cells, size_t first) {
  if (record.loose_quote && !std::exchange(warned_of_loose_quote_, true)) {
    warnings_.add(fmt::format(
        "{}:{}: a value goes on after its closing quote, so it is kept as typed, quotes and all",
        input_.name(), line_));
  }
  for (size_t i = first; record.lines > 1 && i < cells.size(); ++i) {
    if (cells[i].find_first_of("\r\n") == std::string_view::npos) continue;
    if (looks_like_swallowed_rows(cells, first, i - first, layout_.dialect)) {
      warnings_.add(
          fmt::format("{}:{}: a quoted value runs to line {} and seems to hold whole rows; look "
                      "for a stray quote",
                      input_.name(), line_, line_ + record.lines - 1));
    }
    break;
  }
}

std::optional<CsvScanner::Row> CsvScanner::next(Cells& cells) {
  while (!names().empty() && !input_.peek(1).empty()) {
    const size_t first = cells.size();
    const CsvRecord record = read_record(cells);
    const std::string_view text = input_.buffered().substr(0, record.bytes);
    require_utf8(text, line_);
    std::optional<std::string> problem = fit(record, cells, first);
    warn_of_quotes(record, cells, first);
    const int64_t line = std::exchange(line_, line_ + record.lines);
    input_.consume(record.bytes);
    if (!problem) continue;
    const std::string_view kept = problem->empty() ? "" : trim(text);
    return Row{line, std::move(*problem), std::string(kept)};
  }
  return std::nullopt;
}

Cells CsvScanner::look_ahead(size_t bytes) {
  Cells cells;
  std::string_view text = input_.peek(bytes);
  for (const bool ended = text.size() < bytes; !text.empty() && !names().empty();) {
    const size_t first = cells.size();
    const CsvRecord record = parse_record(text, ended, layout_.dialect, cells);
    if (record.status == Status::kNeedsMore) break;
    fit(record, cells, first);
    text.remove_prefix(record.bytes);
  }
  return cells;
}

}  // namespace shardsmith
