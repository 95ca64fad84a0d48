#include <arrow/record_batch.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/units.h"
#include "columns/cells.h"
#include "report/plots.h"
#include "report/sections.h"

namespace shardsmith::report {
namespace {

struct Group {
  std::string name;
  std::vector<double> lengths;
  double tokens = 0;
};

// `scale` is how many rows each of these stands for.
Html tokens_by(const std::string& column, const arrow::ArrayData& values,
               const std::vector<double>& lengths, double scale) {
  constexpr size_t kMostGroups = 20;
  std::map<std::string, Group> by_name;
  for (int64_t row = 0; row < values.length; ++row) {
    const std::string name = text_at(values, row);
    Group& group = by_name.try_emplace(name, Group{name}).first->second;
    group.tokens += group.lengths.emplace_back(lengths[row]);
  }
  std::vector<Group> groups;
  groups.reserve(by_name.size());
  for (auto& [name, group] : by_name) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(), &Group::tokens);
  if (groups.size() > kMostGroups) {
    Group rest{format_count(std::ssize(groups) - int64_t{kMostGroups} + 1) + " others"};
    for (; groups.size() >= kMostGroups; groups.pop_back()) {
      rest.lengths.insert(rest.lengths.end(), groups.back().lengths.begin(),
                          groups.back().lengths.end());
      rest.tokens += groups.back().tokens;
    }
    groups.push_back(std::move(rest));
  }
  const double all = std::max(std::accumulate(lengths.begin(), lengths.end(), 0.0), 1.0);
  const auto total = [&](double count) {
    return (scale == 1 ? "" : "about ") + count_label(count * scale);
  };
  std::vector<std::vector<Html>> rows;
  for (Group& group : groups) {
    std::ranges::sort(group.lengths);
    rows.push_back({Html(group.name, 120), total(static_cast<double>(group.lengths.size())),
                    total(group.tokens), share_bar(group.tokens / all),
                    count_label(group.lengths[group.lengths.size() / 2])});
  }
  return table({" " + column, "#Documents", "#Tokens", "Share of tokens", "#Median length"}, rows);
}

}  // namespace

Html text_section(const Subject& subject) {
  const auto counts = subject.find({"token_count"}, holds_integers);
  const auto tokens = subject.find({"tokens", "input_ids"},
                                   [](const arrow::DataType& type) { return is_list(type); });
  std::vector<std::string> columns = {counts.value_or(tokens.value_or(""))};
  if (columns[0].empty() || subject.rows().size() == 0) return {};
  for (const auto& found : {subject.find({"domain_tag", "domain", "source"}, holds_text),
                            subject.find({"lang", "language"}, holds_text),
                            subject.find({"quality_tier"}, holds_text)}) {
    if (found) columns.push_back(*found);
  }
  // Without their counts, the tokens themselves have to be read.
  const BatchPtr rows =
      counts ? subject.survey(columns) : subject.take(subject.spread_rows(1000, 10), columns);
  const arrow::ArrayData& first = *rows->column_data()[0];
  std::vector<double> lengths(rows->num_rows());
  for (int64_t row = 0; row < first.length; ++row) {
    if (!is_valid(first, row)) continue;
    lengths[row] =
        static_cast<double>(counts ? integer_at(first, row) : elements_at(first, row).length);
  }
  std::string origin = "From " + subject.extent_of(rows->num_rows()) + ".";
  if (const auto& tokenizer = subject.info().tokenizer) {
    origin += fmt::format(" The tokenizer is {}, with {}.", tokenizer->kind,
                          format_count(tokenizer->vocab_size, "id"));
  }
  Html contents = note(origin);
  contents += side_by_side(histogram("Tokens in a document", lengths));
  const double scale =
      static_cast<double>(subject.rows().size()) / static_cast<double>(rows->num_rows());
  for (int i = 1; i < rows->num_columns(); ++i) {
    contents += tokens_by(rows->column_name(i), *rows->column_data()[i], lengths, scale);
  }
  return section("Text", contents);
}

}  // namespace shardsmith::report
