#include "base/units.h"
#include "formats/cgns/tree.h"
#include "report/plots.h"
#include "report/sections.h"
#include "simulation/tree_schema.h"

namespace shardsmith::report {
namespace {

std::vector<Html> cells_of(const PathInfo& path) {
  std::string types;
  for (const NodeType& type : path.types) types += (types.empty() ? "" : ", or ") + to_text(type);
  const std::string change = constancy(path);
  std::vector<Html> cells = {
      Html::of(R"(<span style="padding-left:{}px">{}</span>)", 14 * cgns::depth_of(path.path),
               path.path.substr(path.path.rfind('/') + 1)),
      Html::of("<small>{}</small>", types),
      path.types[0].dtype.empty() ? Html()
                                  : Html::of(R"(<span class="tag {}">{}</span>)",
                                             change == "constant" ? "" : "varies", change),
      format_count(path.samples)};
  return cells;
}

// One for each split that has numbers.
void add_rows_of(const PathInfo& path, std::vector<std::vector<Html>>& rows) {
  auto shown = statistics_to_show(path);
  const bool has_numbers = !shown.empty();
  if (!has_numbers) shown.emplace_back();
  std::vector<Html> cells = cells_of(path);
  for (const auto& [split, own] : shown) {
    cells.resize(4);
    if (const auto& numbers = own.statistics) {
      for (const double value :
           {numbers->minimum, numbers->maximum, numbers->mean, numbers->deviation}) {
        cells.emplace_back(short_label(value));
      }
    }
    cells.resize(8);
    cells.emplace_back(has_numbers && split.empty() ? "all splits" : split);
    cells.emplace_back(own.non_finite > 0 ? format_count(own.non_finite) + " not finite" : "");
    rows.push_back(std::exchange(cells, {}));
  }
}

}  // namespace

Html trees_section(const Subject& subject) {
  constexpr size_t kMostPaths = 2000;
  const std::optional<TreeInfo>& trees = subject.info().trees;
  if (!trees) return {};
  const auto paths = std::span(trees->paths).first(std::min(trees->paths.size(), kMostPaths));
  std::vector<std::vector<Html>> rows;
  for (const PathInfo& path : paths) add_rows_of(path, rows);
  Html contents = note(fmt::format(
      "From all {}, whose {} of arrays are stored as {}.", format_count(trees->steps, "step"),
      format_size(trees->array_bytes), format_size(trees->stored_bytes)));
  contents += table({"Node", "Type", "Value", "#Samples", "#Minimum", "#Maximum", "#Mean",
                     "#Deviation", "Split", ""},
                    rows);
  if (const int64_t more = std::ssize(trees->paths) - std::ssize(paths); more > 0) {
    contents += note("`shardsmith info --json` lists " + format_count(more, "more path") + ".");
  }
  return section("Tree", contents);
}

}  // namespace shardsmith::report
