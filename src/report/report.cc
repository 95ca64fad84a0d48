#include "shardsmith/report.h"

#include <arrow/table.h>

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "dataset/info.h"
#include "io/replacement.h"
#include "report/plots.h"
#include "report/sections.h"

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

Html page_of_arrays(const std::string& path) {
  constexpr size_t kMostArrays = 12;
  const std::vector<std::string> names = array_names(path);
  Html sections;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMostArrays))) {
    try {
      const Array array = open_array(path, name.empty() ? std::nullopt : std::optional(name));
      sections += section(name.empty() ? "Middle planes" : name, planes_of(array));
    } catch (const DataError& error) {
      if (names.size() == 1) throw;
      sections += section(name, note(error.what()));
    }
  }
  const std::string shown =
      names.size() > kMostArrays ? fmt::format("The first {} of ", kMostArrays) : "";
  return page(io::name_of(path), shown + format_count(std::ssize(names), "array"), sections);
}

Html page_of_rows(const std::string& path) {
  const Subject subject(path);
  const DatasetInfo& info = subject.info();
  std::string summary = fmt::format("{} in {} ({}), {}", format_count(info.total.rows, "row"),
                                    format_count(info.total.shards, "shard"), info.format,
                                    format_size(info.total.bytes + info.blob_bytes));
  if (!info.recipe.empty()) summary += ", packed as " + info.recipe;
  Html sections = splits_section(subject);
  for (const auto make : {images_section, classes_section, text_section, arrays_section,
                          trees_section, columns_section}) {
    sections += make(subject);
  }
  sections += rejects_section(subject, path);
  sections += rows_section(subject);
  const std::string hash = info.dataset_hash.empty() ? "" : "dataset_hash " + info.dataset_hash;
  return page(io::name_of(io::canonical(path)), Html::of("{}<br><small>{}</small>", summary, hash),
              sections);
}

}  // namespace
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

void write_report(const std::string& path, const std::string& output) {
  // A slip must not put a page in the place of data.
  if (!is_one_of(extension_of(output), {"html", "htm"})) {
    fail<UsageError>("the page's name has to end in .html, unlike {}", printable(output, 1000));
  }
  const report::Html page =
      is_array_file(path) ? report::page_of_arrays(path) : report::page_of_rows(path);
  io::Replacement replacement(output, io::Sync::kNo);
  io::write_file(replacement.staged(), page.markup(), io::Sync::kNo);
  replacement.publish();
}

}  // namespace shardsmith
