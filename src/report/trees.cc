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
  if (const auto& numbers = path.statistics) {
    for (const double value :
         {numbers->minimum, numbers->maximum, numbers->mean, numbers->deviation}) {
      cells.emplace_back(short_label(value));
    }
  }
  cells.resize(8);
  cells.emplace_back(path.non_finite > 0 ? format_count(path.non_finite) + " not finite" : "");
  return cells;
}

}  // namespace

Html trees_section(const Subject& subject) {
  constexpr size_t kMostPaths = 2000;
  const std::optional<TreeInfo>& trees = subject.info().trees;
  if (!trees) return {};
  std::vector<std::vector<Html>> rows(std::min(trees->paths.size(), kMostPaths));
  std::ranges::transform(std::span(trees->paths).first(rows.size()), rows.begin(), cells_of);
  Html contents = note(fmt::format(
      "From all {}, whose {} of arrays are stored as {}.", format_count(trees->steps, "step"),
      format_size(trees->array_bytes), format_size(trees->stored_bytes)));
  contents += table(
      {"Node", "Type", "Value", "#Samples", "#Minimum", "#Maximum", "#Mean", "#Deviation", ""},
      rows);
  if (const int64_t more = std::ssize(trees->paths) - std::ssize(rows); more > 0) {
    contents += note("`shardsmith info --json` lists " + format_count(more, "more path") + ".");
  }
  return section("Tree", contents);
}

}  // namespace shardsmith::report
