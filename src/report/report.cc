#include "shardsmith/report.h"

#include "base/fail.h"
#include "base/text.h"
#include "base/units.h"
#include "io/replacement.h"
#include "report/sections.h"

namespace shardsmith {
namespace {

using report::Html;

Html page_of_arrays(const std::string& path) {
  constexpr size_t kMostArrays = 12;
  const std::vector<std::string> names = array_names(path);
  Html sections;
  for (const std::string& name : std::span(names).first(std::min(names.size(), kMostArrays))) {
    try {
      const Array array = open_array(path, name.empty() ? std::nullopt : std::optional(name));
      sections += report::section(name.empty() ? "Middle planes" : name, report::planes_of(array));
    } catch (const DataError& error) {
      if (names.size() == 1) throw;
      sections += report::section(name, report::note(error.what()));
    }
  }
  const std::string shown =
      names.size() > kMostArrays ? fmt::format("The first {} of ", kMostArrays) : "";
  return report::page(io::name_of(path), shown + format_count(std::ssize(names), "array"),
                      sections);
}

Html page_of_rows(const std::string& path) {
  const report::Subject subject(path);
  const DatasetInfo& info = subject.info();
  std::string summary = fmt::format("{} in {} ({}), {}", format_count(info.total.rows, "row"),
                                    format_count(info.total.shards, "shard"), info.format,
                                    format_size(info.total.bytes + info.blob_bytes));
  if (!info.recipe.empty()) summary += ", packed as " + info.recipe;
  Html sections = report::splits_section(subject);
  for (const auto make : {report::images_section, report::text_section, report::arrays_section,
                          report::trees_section, report::columns_section}) {
    sections += make(subject);
  }
  sections += report::rejects_section(subject, path);
  sections += report::rows_section(subject);
  const std::string hash = info.dataset_hash.empty() ? "" : "dataset_hash " + info.dataset_hash;
  return report::page(io::name_of(io::canonical(path)),
                      Html::of("{}<br><small>{}</small>", summary, hash), sections);
}

}  // namespace

void write_report(const std::string& path, const std::string& output) {
  // A slip must not put a page in the place of data.
  if (!is_one_of(extension_of(output), {"html", "htm"})) {
    fail<UsageError>("the page's name has to end in .html, unlike {}", printable(output, 1000));
  }
  const Html page = is_array_file(path) ? page_of_arrays(path) : page_of_rows(path);
  io::Replacement replacement(output, io::Sync::kNo);
  io::OutputFile file(replacement.staged(), io::Sync::kNo);
  file.write(page.markup());
  file.close();
  replacement.publish();
}

}  // namespace shardsmith
