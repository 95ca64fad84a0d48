#include <arrow/record_batch.h>

#include <algorithm>
#include <numeric>

#include "base/units.h"
#include "columns/cells.h"
#include "columns/conform.h"
#include "columns/features.h"
#include "columns/widen.h"
#include "report/plots.h"
#include "report/sections.h"

namespace shardsmith::report {
namespace {

// The last count is of values that are null, or no class's number.
void count_classes(const Run& labels, std::vector<int64_t>& counts) {
  const int64_t classes = std::ssize(counts) - 1;
  for (int64_t row = labels.start; row < labels.start + labels.length; ++row) {
    const bool has_value = is_valid(*labels.array, row);
    if (has_value && is_list(*labels.array->type)) {
      count_classes(elements_at(*labels.array, row), counts);
      continue;
    }
    const int64_t number = has_value ? integer_at(*labels.array, row) : -1;
    ++counts[number >= 0 && number < classes ? number : classes];
  }
}

Html classes_table(const Subject& subject, const std::string& column,
                   const std::vector<std::string>& names) {
  constexpr size_t kMostClassesShown = 40;
  const BatchPtr rows = subject.survey({column});
  const DataPtr labels = conform(rows->column_data()[0], unpacked(rows->column_data()[0]->type));
  std::vector<int64_t> counts(names.size() + 1);
  count_classes({labels.get(), 0, labels->length}, counts);
  const auto all = static_cast<double>(std::accumulate(counts.begin(), counts.end(), int64_t{0}));
  const double scale =
      static_cast<double>(subject.rows().size()) / static_cast<double>(rows->num_rows());

  std::vector<size_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::string text = fmt::format(
      "'{}' has {} {}. The counts are from {}.", column, format_count(std::ssize(names)),
      names.size() == 1 ? "class" : "classes", subject.extent_of(rows->num_rows()));
  if (order.size() > kMostClassesShown) {
    std::ranges::stable_sort(order, std::greater(), [&](size_t number) { return counts[number]; });
    order.erase(order.begin() + (kMostClassesShown / 2), order.end() - (kMostClassesShown / 2));
    text += fmt::format(" These are the {0} largest and the {0} smallest.", kMostClassesShown / 2);
  }
  if (counts.back() > 0) order.push_back(names.size());
  std::vector<std::vector<Html>> cells;
  for (const size_t number : order) {
    const bool is_class = number < names.size();
    const auto count = static_cast<double>(counts[number]);
    cells.push_back({is_class ? std::to_string(number) : "",
                     is_class ? Html(names[number], 120) : Html::of("<i>no class</i>"),
                     (scale == 1 ? "" : "about ") + count_label(count * scale),
                     share_bar(count / std::max(all, 1.0))});
  }
  Html contents = note(text);
  return contents += table({"#Label", "Class", "#Count", "Share"}, cells);
}

}  // namespace

Html classes_section(const Subject& subject) {
  constexpr size_t kMostClassColumns = 8;
  const auto columns = class_names_in(*subject.rows().schema());
  if (columns.empty() || subject.rows().size() == 0) return {};
  Html contents;
  for (size_t shown = 0; const auto& [column, names] : columns) {
    if (shown++ < kMostClassColumns) contents += classes_table(subject, column, names);
  }
  if (const int64_t more = std::ssize(columns) - int64_t{kMostClassColumns}; more > 0) {
    contents += note(format_count(more, "more column") + " of classes not shown.");
  }
  return section("Classes", contents);
}

}  // namespace shardsmith::report
