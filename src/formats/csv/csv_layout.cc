// Each delimiter is tried on the first rows. The one that gives a header, and the largest share of
// rows with the header's number of cells, wins; if none does, each line is one value.

#include "formats/csv/csv_layout.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "base/text.h"

namespace shardsmith {
namespace {

constexpr size_t kSampleRows = 100;
constexpr size_t kMostTitleRows = 30;

struct Row {
  std::vector<std::string> cells;
  std::string_view text;
  size_t end_byte;
  int64_t end_line;
  bool follows_blank;

  size_t filled() const {
    return std::ranges::count_if(cells, [](const std::string& cell) { return !cell.empty(); });
  }
};

std::vector<Row> sample_rows(std::string_view sample, bool ended, const CsvLayout& start) {
  std::vector<Row> rows;
  size_t at = start.first_byte;
  int64_t line = start.first_line;
  for (bool blank = false; at < sample.size() && rows.size() < kSampleRows;) {
    Cells cells;
    const CsvRecord record = parse_record(sample.substr(at), ended, start.dialect, cells);
    if (record.status == CsvRecord::Status::kNeedsMore) break;
    Row row{
        {}, trim(sample.substr(at, record.bytes)), at + record.bytes, line + record.lines, blank};
    for (size_t i = 0; i < cells.size(); ++i) row.cells.emplace_back(trim(cells[i]));
    if (record.status != CsvRecord::Status::kComplete) row.cells = {std::string(row.text)};
    at = row.end_byte;
    line = row.end_line;
    blank = row.filled() == 0;
    if (!blank) rows.push_back(std::move(row));
  }
  return rows;
}

bool is_word(std::string_view cell) {
  return std::ranges::none_of(
             cell, [](char c) { return c == ' ' || c == '.' || c == '/' || c == ':'; }) &&
         !is_digits(cell.substr(0, 1));
}

bool has_usual_name(const Row& row, const CsvHints& hints) {
  return hints.is_usual_name && std::ranges::any_of(row.cells, hints.is_usual_name);
}

// Whether rows[0] is a remark above the header, rather than the header.
bool is_title(std::span<const Row> rows, const CsvHints& hints) {
  const Row& row = rows[0];
  if (rows.size() < 2 || has_usual_name(row, hints)) return false;
  const Row& next = rows[1];
  const bool names_follow = next.filled() > 1 && (has_usual_name(next, hints) ||
                                                  std::ranges::all_of(next.cells, is_word));
  if (row.filled() > 1 || row.cells[0].empty()) {
    // A spreadsheet's row of group headings has gaps, and the names below it have none.
    // One gap may as well be a column without a name, unless the next row has a usual one.
    const size_t least_gaps = has_usual_name(next, hints) && !row.cells[0].empty() ? 1 : 2;
    const bool heads_groups =
        row.filled() + least_gaps <= next.filled() && row.cells.size() == next.cells.size();
    if (heads_groups && names_follow && next.filled() == next.cells.size()) return true;
    const bool stands_apart =
        next.follows_blank || row.text.starts_with('#') || has_usual_name(next, hints);
    return row.filled() != next.filled() && stands_apart && (names_follow || next.filled() == 1) &&
           !std::ranges::all_of(row.cells, is_word);
  }
  if (row.text.starts_with('#') || next.follows_blank || !is_word(row.cells[0])) return true;
  // A lone word may as well name the only column, whose values happen to hold the delimiter.
  return names_follow && next.text.find(' ') == std::string_view::npos;
}

struct Candidate {
  CsvLayout layout;
  double agreement = 0;
};

Candidate with_header(CsvLayout layout, std::span<const Row> rows, size_t header) {
  layout.names = rows[header].cells;
  layout.first_byte = rows[header].end_byte;
  layout.first_line = rows[header].end_line;
  if (header > 0) layout.title = rows[0].text;
  const std::span<const Row> below = rows.subspan(header + 1);
  const auto agreeing = std::ranges::count_if(
      below, [&](const Row& row) { return row.cells.size() == layout.names.size(); });
  return {std::move(layout),
          below.empty() ? 1 : static_cast<double>(agreeing) / static_cast<double>(below.size())};
}

std::optional<Candidate> try_delimiter(std::string_view sample, bool ended, CsvLayout layout,
                                       char delimiter, const CsvHints& hints) {
  layout.dialect.delimiter = delimiter;
  std::vector<Row> rows = sample_rows(sample, ended, layout);
  size_t header = 0;
  while (header < std::min(rows.size(), kMostTitleRows) &&
         is_title(std::span(rows).subspan(header), hints)) {
    ++header;
  }
  if (header >= rows.size() || rows[header].cells.size() < 2) return std::nullopt;

  const std::string_view text = rows[header].text;
  size_t padded = 0;
  for (size_t i = 0; i + 1 < text.size(); ++i) {
    padded += text[i] == delimiter && text[i + 1] == ' ' ? 1 : 0;
  }
  if (padded + 1 == rows[header].cells.size()) {
    layout.dialect.padded = true;
    rows = sample_rows(sample, ended, layout);
    if (header >= rows.size()) return std::nullopt;
  }
  Candidate candidate = with_header(std::move(layout), rows, header);
  // Lines are passed over only for a header that the rows below it bear out.
  if (header > 0 && (candidate.agreement < 0.6 ||
                     (header + 1 == rows.size() && !has_usual_name(rows[header], hints)))) {
    return std::nullopt;
  }
  return candidate;
}

std::optional<CsvLayout> single_column(std::string_view sample, bool ended, CsvLayout layout,
                                       const CsvHints& hints) {
  layout.dialect.delimiter.reset();
  const std::vector<Row> rows = sample_rows(sample, ended, layout);
  if (rows.empty()) return ended ? std::optional(layout) : std::nullopt;
  if (hints.is_path && hints.is_path(rows[0].cells[0])) {
    layout.names = {"path"};
    return layout;
  }
  size_t header = 0;
  while (header < rows.size() && !is_word(rows[header].cells[0])) ++header;
  const bool titled = header < std::min(rows.size(), kMostTitleRows) &&
                      has_usual_name(rows[header], hints) && !has_usual_name(rows[0], hints);
  return with_header(std::move(layout), rows, titled ? header : 0).layout;
}

}  // namespace

std::optional<CsvLayout> detect_layout(std::string_view sample, bool ended, const CsvHints& hints) {
  CsvLayout start;
  const size_t first_break = sample.find_first_of("\r\n");
  if (first_break == std::string_view::npos && !ended) return std::nullopt;
  if (first_break != std::string_view::npos) {
    const size_t past = sample.find_first_not_of('\r', first_break);
    start.dialect.bare_cr = past == std::string_view::npos || sample[past] != '\n';
  }

  std::optional<char> stated = hints.delimiter;
  Cells first;
  const CsvRecord record = parse_record(sample, ended, start.dialect, first);
  if (first.size() == 1 && first[0].size() >= 5 && ascii_lower(first[0].substr(0, 4)) == "sep=") {
    if (!stated) stated = first[0][4];
    start.first_byte = record.bytes;
    ++start.first_line;
  }

  std::optional<Candidate> best;
  const auto rank = [&](const Candidate& candidate) {
    const CsvLayout& layout = candidate.layout;
    const bool named =
        hints.is_usual_name && std::ranges::any_of(layout.names, hints.is_usual_name);
    return std::tuple(named, candidate.agreement,
                      layout.dialect.delimiter == hints.likely_delimiter, layout.names.size());
  };
  for (const char delimiter : stated ? std::string(1, *stated) : std::string(",\t;|")) {
    std::optional<Candidate> candidate = try_delimiter(sample, ended, start, delimiter, hints);
    if (candidate && (!best || rank(*candidate) > rank(*best))) best = std::move(candidate);
  }
  std::optional<CsvLayout> single = single_column(sample, ended, start, hints);
  const bool lists_paths = single && single->first_byte == start.first_byte;
  if (best && (!lists_paths || std::get<0>(rank(*best)) ||
               (best->layout.title.empty() && best->agreement > 0.9))) {
    return best->layout;
  }
  return single;
}

}  // namespace shardsmith
