// The trees' schema, as `info` prints it.

#include <algorithm>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "formats/cgns/tree.h"
#include "formats/numpy/dtype.h"
#include "simulation/tree_schema.h"

namespace shardsmith {
namespace {

// Each part starts with "; ".
std::string summary_of(const PathInfo::SplitStatistics& split, bool is_field) {
  std::string text;
  if (const auto& numbers = split.statistics; numbers && is_field) {
    text += fmt::format("; min {:.6g}, max {:.6g}, mean {:.6g}, deviation {:.6g}", numbers->minimum,
                        numbers->maximum, numbers->mean, numbers->deviation);
  }
  if (split.non_finite > 0) text += fmt::format("; {} not finite", format_count(split.non_finite));
  return text;
}

std::string lines_of_splits(const PathInfo& path, size_t indent) {
  std::string text;
  for (const auto& [split, numbers] : statistics_to_show(path)) {
    const std::string summary = summary_of(numbers, path.types[0].label == "DataArray_t");
    if (summary.empty()) continue;
    text += fmt::format("{:{}}{}:{}\n", "", indent, split.empty() ? "all splits" : printable(split),
                        summary.substr(1));
  }
  return text;
}

void add_statistics(const std::optional<PathInfo::Statistics>& numbers, int64_t non_finite,
                    Json& json) {
  if (numbers) {
    json.update({{"minimum", numbers->minimum},
                 {"maximum", numbers->maximum},
                 {"mean", numbers->mean},
                 {"deviation", numbers->deviation}});
  }
  if (non_finite > 0) json["non_finite"] = non_finite;
}

std::string remarks_on(const PathInfo& path, int64_t samples, bool has_splits) {
  std::string text = to_text(path.types[0]);
  if (!path.types[0].dtype.empty()) text += "; " + constancy(path);
  if (path.samples < samples) text += "; in " + format_count(path.samples, "sample");
  const auto shown = statistics_to_show(path);
  const bool is_field = path.types[0].label == "DataArray_t";
  if (!has_splits && !shown.empty()) text += summary_of(shown[0].second, is_field);
  for (size_t i = 1; i < path.types.size(); ++i) {
    text += fmt::format("; conflict: so in sample {}, but {} in sample {}",
                        printable(path.types[0].first), to_text(path.types[i]),
                        printable(path.types[i].first));
  }
  return text;
}

}  // namespace

std::string constancy(const PathInfo& path) {
  std::string splits;
  size_t count = 0;
  for (const auto& [split, constant] : path.constant) {
    if (constant) splits += (count++ > 0 ? ", " : "") + printable(split);
  }
  if (count == 0) return "varies";
  return count == path.constant.size() ? "constant" : "constant in " + splits;
}

std::vector<std::pair<std::string, PathInfo::SplitStatistics>> statistics_to_show(
    const PathInfo& path) {
  std::vector<std::pair<std::string, PathInfo::SplitStatistics>> shown(path.splits.begin(),
                                                                       path.splits.end());
  std::ranges::stable_partition(shown, [](const auto& one) { return one.first == "train"; });
  if (path.has_unknown_splits) shown.push_back({"", {0, path.non_finite, path.statistics}});
  return shown;
}

std::string dtype_name(const std::string& dtype) {
  if (dtype == "|S1") return "text";
  const Dtype type = parse_dtype(dtype);
  for (const std::string_view name : {"int", "uint", "float", "complex"}) {
    if (type.kind == name[0] && !type.big_endian) return fmt::format("{}{}", name, 8 * type.bytes);
  }
  return type.kind == 'b' ? "bool" : dtype;
}

std::string to_text(const NodeType& type) {
  if (type.dtype.empty()) return printable(type.label);
  return fmt::format("{} {}, {}-D", printable(type.label), printable(dtype_name(type.dtype)),
                     type.rank);
}

Json json_of(const NodeType& type) {
  return {{"label", type.label}, {"dtype", type.dtype}, {"rank", type.rank}, {"first", type.first}};
}

std::string to_text(const TreeInfo& trees) {
  constexpr size_t kMostLines = 400;
  std::string text = fmt::format(
      "\nTrees\n  {} with {} of arrays, stored as {}: deduplication saved {}\n",
      format_count(trees.steps, "step"), format_size(trees.array_bytes),
      format_size(trees.stored_bytes), format_size(trees.array_bytes - trees.stored_bytes));
  if (trees.kept_whole > 0) {
    text += fmt::format("  {} kept whole, since the steps could not be told apart\n",
                        format_count(trees.kept_whole, "sample"));
  }
  std::vector<std::string> names;
  size_t width = 0;
  int64_t samples = 0;
  std::set<std::string_view> splits;
  if (std::ranges::any_of(trees.paths, &PathInfo::has_unknown_splits)) {
    text +=
        "  An earlier release summed up all splits together. Dataset.stats(), or packing this "
        "dataset anew, keeps them apart.\n";
  }
  for (const PathInfo& path : trees.paths) {
    for (const auto& entry : path.constant) splits.insert(entry.first);
    samples = std::max(samples, path.samples);
    if (names.size() == kMostLines) continue;
    names.push_back(std::string(2 * cgns::depth_of(path.path), ' ') +
                    printable(path.path.substr(path.path.rfind('/') + 1)));
    width = std::max(width, names.back().size());
  }
  for (size_t i = 0; i < names.size(); ++i) {
    text += fmt::format("{:<{}}  {}\n", names[i], width,
                        remarks_on(trees.paths[i], samples, splits.size() > 1));
    if (splits.size() > 1) text += lines_of_splits(trees.paths[i], width + 4);
  }
  if (const int64_t more = std::ssize(trees.paths) - std::ssize(names); more > 0) {
    text += fmt::format("  and {}, which --json lists\n", format_count(more, "more path"));
  }
  return text;
}

std::string to_json(const TreeInfo& trees) {
  Json paths = Json::array();
  for (const PathInfo& path : trees.paths) {
    const NodeType& type = path.types[0];
    Json& json = paths.emplace_back(
        Json{{"path", path.path},
             {"label", type.label},
             {"dtype", type.dtype.empty() ? Json() : Json(dtype_name(type.dtype))},
             {"rank", type.dtype.empty() ? Json() : Json(type.rank)},
             {"samples", path.samples},
             {"constant", path.constant}});
    add_statistics(path.statistics, path.non_finite, json);
    for (const auto& [split, numbers] : path.splits) {
      Json& own = json["splits"][split] = {{"count", numbers.count}};
      add_statistics(numbers.statistics, numbers.non_finite, own);
    }
    for (size_t i = 0; path.types.size() > 1 && i < path.types.size(); ++i) {
      json["conflicts"].push_back(json_of(path.types[i]));
    }
  }
  return dump({{"steps", trees.steps},
               {"array_bytes", trees.array_bytes},
               {"stored_bytes", trees.stored_bytes},
               {"saved_bytes", trees.array_bytes - trees.stored_bytes},
               {"kept_whole", trees.kept_whole},
               {"paths", std::move(paths)}});
}

}  // namespace shardsmith
