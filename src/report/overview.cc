// What every dataset has: splits, shards, columns and rows.

#include <arrow/table.h>

#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "dataset/info.h"
#include "report/plots.h"
#include "report/sections.h"
#include "shardsmith/report.h"

namespace shardsmith {
namespace report {
namespace {

constexpr int kMostColumnsShown = 30;

Html rows_table(const Dataset& dataset, std::span<const int64_t> rows,
                const std::function<std::string(int64_t)>& place_of) {
  std::vector<std::string> headings = {"#"};
  std::vector<std::vector<Html>> cells(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) cells[i].emplace_back(place_of(rows[i]));
  const int more = std::max(dataset.schema()->num_fields() - kMostColumnsShown, 0);
  for (const FieldPtr& field :
       std::span(dataset.schema()->fields()).first(dataset.schema()->num_fields() - more)) {
    // The space keeps a name that starts with # as it is.
    headings.push_back(" " + field->name());
    const Dataset column = dataset.select_columns({field->name()});
    for (size_t i = 0; i < rows.size(); ++i) {
      if (refers_to_blobs(*field)) {
        cells[i].push_back(Html::of("<i>{}</i>", column_type_name(*field)));
        continue;
      }
      const std::string text =
          text_at(*column.take(rows.subspan(i, 1))->column(0)->chunk(0)->data(), 0);
      cells[i].emplace_back(printable(text, 120));
    }
  }
  Html result = Html::of(R"(<div class="rows">{}</div>)", table(headings, cells));
  return more > 0 ? result += note(format_count(more, "more column") + " not shown.") : result;
}

}  // namespace

Html splits_section(const Subject& subject) {
  const DatasetInfo& info = subject.info();
  std::vector<std::vector<Html>> rows;
  for (const auto& [name, counts] : info.splits) {
    const double share = static_cast<double>(counts.rows) /
                         static_cast<double>(std::max<int64_t>(info.total.rows, 1));
    rows.push_back({name, format_count(counts.rows), share_bar(share), format_count(counts.shards),
                    format_size(counts.bytes), counts.tokens ? format_count(*counts.tokens) : ""});
  }
  Html contents = table(
      {"Split", "#Rows", "Share", "#Shards", "#Size", info.total.tokens ? "#Tokens" : ""}, rows);
  contents += side_by_side(histogram("Shard size", subject.shard_bytes(), [](double bytes) {
    return format_size(std::llround(bytes));
  }));
  for (const std::string& remark : info.slow) contents += note(remark);
  return section("Splits", contents);
}

Html columns_section(const Subject& subject) {
  std::vector<std::vector<Html>> rows;
  for (const FieldPtr& field : subject.info().schema->fields()) {
    rows.push_back({field->name(), Html::of("<code>{}</code>", column_type_name(*field))});
  }
  return section("Schema", table({"Column", "Type"}, rows));
}

Html rows_section(const Subject& subject) {
  const std::vector<int64_t> rows = subject.spread_rows(8);
  Html contents = note("These are " + subject.extent_of(std::ssize(rows)) + ".");
  contents += rows_table(subject.rows(), rows, [&](int64_t row) { return subject.place_of(row); });
  return section("Rows", contents);
}

}  // namespace report

std::string to_html(const Dataset& dataset) {
  using report::Html;
  constexpr int64_t kAtEachEnd = 5;
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < dataset.size(); ++row) {
    if (row == kAtEachEnd) row = std::max(row, dataset.size() - kAtEachEnd);
    rows.push_back(row);
  }
  const Html shown =
      report::rows_table(dataset, rows, [](int64_t row) { return format_count(row); });
  // Notebooks would typeset what lies between two dollar signs.
  return Html::of(R"(<div class="tex2jax_ignore mathjax_ignore">{}<p>{}, {}</p></div>)", shown,
                  format_count(dataset.size(), "row"),
                  format_count(dataset.schema()->num_fields(), "column"))
      .markup();
}

}  // namespace shardsmith
