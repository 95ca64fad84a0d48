#include "simulation/tree_schema.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/text.h"
#include "formats/cgns/tree.h"

namespace shardsmith {
namespace {

// JSON has no infinity, and writes null for one.
double number_in(const Json& json) { return json.is_null() ? INFINITY : json.get<double>(); }

Json moments_json(const Moments& m) {
  return {m.count, m.non_finite, m.minimum, m.maximum, m.mean, m.squares};
}

Moments parse_moments(const Json& m) {
  if (m.at(0) == 0) return {.non_finite = m.at(1)};
  return {m.at(0),           m.at(1), number_in(m.at(2)), number_in(m.at(3)), number_in(m.at(4)),
          number_in(m.at(5))};
}

bool has_numbers(const Moments& moments) { return moments.count + moments.non_finite > 0; }

std::optional<PathInfo::Statistics> statistics_from(const Moments& moments) {
  if (moments.count == 0) return {};
  return {{moments.minimum, moments.maximum, moments.mean,
           std::sqrt(moments.squares / static_cast<double>(moments.count))}};
}

}  // namespace

void TreeSchema::Counts::add(const Counts& later) {
  hash = steps == 0 || hash == later.hash ? later.hash : "";
  samples += later.samples;
  steps += later.steps;
  if (moments && later.moments) {
    moments->add(*later.moments);
  } else {
    moments.reset();
  }
}

void TreeSchema::Path::add(const NodeType& type) {
  const auto is_same = [&](const NodeType& known) {
    return known.label == type.label && known.dtype == type.dtype && known.rank == type.rank;
  };
  if (std::ranges::none_of(types, is_same)) types.push_back(type);
}

TreeSchema::Path& TreeSchema::at(const std::string& path) {
  const auto [position, is_new] = positions_.try_emplace(path, paths_.size());
  return is_new ? paths_.emplace_back(Path{path}) : paths_[position->second];
}

void TreeSchema::add(const StoredSample& sample, std::span<const Moments> moments,
                     const std::string& split, const std::string& name) {
  splits_[split].add({1, std::ssize(sample.steps)});
  std::vector<int64_t> uses(sample.nodes.size());
  for (const std::vector<int32_t>& step : sample.steps) {
    for (const int32_t node : step) ++uses[node];
  }
  std::unordered_set<std::string_view> seen;
  for (size_t i = 0; i < sample.nodes.size(); ++i) {
    const StoredNode& node = sample.nodes[i];
    if (node.is_in_file()) array_bytes_ += uses[i] * node.bytes;
    if (node.path.starts_with('/')) continue;
    Path& path = at(node.path);
    path.add({node.label, node.dtype, static_cast<int>(node.shape.size()), name});
    Moments repeated = moments[i];
    repeated.count *= uses[i];
    repeated.non_finite *= uses[i];
    repeated.squares *= static_cast<double>(uses[i]);
    path.moments.add(repeated);
    path.splits[split].add(
        {seen.insert(node.path).second ? 1 : 0, uses[i], to_hex(node.hash), repeated});
  }
}

void TreeSchema::add(const TreeSchema& later) {
  for (const auto& [split, counts] : later.splits_) splits_[split].add(counts);
  array_bytes_ += later.array_bytes_;
  kept_whole += later.kept_whole;
  for (const Path& theirs : later.paths_) {
    Path& ours = at(theirs.path);
    for (const NodeType& type : theirs.types) ours.add(type);
    for (const auto& [split, counts] : theirs.splits) ours.splits[split].add(counts);
    ours.moments.add(theirs.moments);
  }
}

void TreeSchema::report_conflicts(Warnings& warnings) const {
  for (const Path& path : paths_) {
    for (size_t i = 1; i < path.types.size(); ++i) {
      warnings.add(
          fmt::format("'{}' has conflicting types: {} in sample {}, and {} in sample {}. Each is "
                      "kept as it is.",
                      printable(path.path), to_text(path.types[0]), printable(path.types[0].first),
                      to_text(path.types[i]), printable(path.types[i].first)));
    }
  }
}

TreeInfo TreeSchema::describe() const {
  TreeInfo info{
      .array_bytes = array_bytes_, .stored_bytes = stored_bytes, .kept_whole = kept_whole};
  for (const auto& [split, counts] : splits_) info.steps += counts.steps;
  std::unordered_map<std::string_view, std::vector<const Path*>> children;
  for (const Path& path : paths_) children[cgns::parent_path(path.path)].push_back(&path);
  std::vector<const Path*> waiting(children[""].rbegin(), children[""].rend());
  while (!waiting.empty()) {
    const Path& path = *waiting.back();
    waiting.pop_back();
    waiting.insert(waiting.end(), children[path.path].rbegin(), children[path.path].rend());
    PathInfo& described = info.paths.emplace_back(PathInfo{path.path, path.types});
    for (const auto& [split, counts] : path.splits) {
      described.samples += counts.samples;
      const auto all = splits_.find(split);
      described.constant[split] =
          !counts.hash.empty() && all != splits_.end() && counts.steps == all->second.steps;
      described.has_unknown_splits |= !counts.moments;
      if (const auto& own = counts.moments; own && has_numbers(*own)) {
        described.splits[split] = {own->count, own->non_finite, statistics_from(*own)};
      }
    }
    described.non_finite = path.moments.non_finite;
    described.statistics = statistics_from(path.moments);
  }
  return info;
}

std::string TreeSchema::to_json() const {
  const auto counts_json = [](const std::map<std::string, Counts>& splits) {
    Json json = Json::object();
    for (const auto& [split, counts] : splits) {
      json[split] = Json::array({counts.samples, counts.steps, counts.hash});
    }
    return json;
  };
  Json paths = Json::array();
  for (const Path& path : paths_) {
    Json& json = paths.emplace_back(Json{{"path", path.path}, {"types", Json::array()}});
    for (const NodeType& type : path.types) json["types"].push_back(json_of(type));
    json["splits"] = counts_json(path.splits);
    if (!has_numbers(path.moments)) continue;
    json["moments"] = moments_json(path.moments);
    for (const auto& [split, counts] : path.splits) {
      if (path.splits.size() > 1 && counts.moments) {
        json["splits"][split].push_back(moments_json(*counts.moments));
      }
    }
  }
  return dump({{"splits", counts_json(splits_)},
               {"array_bytes", array_bytes_},
               {"stored_bytes", stored_bytes},
               {"kept_whole", kept_whole},
               {"paths", std::move(paths)}});
}

TreeSchema TreeSchema::parse(const std::string& json) {
  TreeSchema schema;
  if (json.empty()) return schema;
  const auto read_counts = [](const Json& splits, std::map<std::string, Counts>& into) {
    for (const auto& [split, counts] : splits.items()) {
      into[split] = {counts.at(0), counts.at(1), counts.at(2)};
    }
  };
  try {
    const Json parsed = Json::parse(json);
    read_counts(parsed.at("splits"), schema.splits_);
    schema.array_bytes_ = parsed.at("array_bytes");
    schema.stored_bytes = parsed.at("stored_bytes");
    schema.kept_whole = parsed.at("kept_whole");
    for (const Json& entry : parsed.at("paths")) {
      Path& path = schema.at(entry.at("path"));
      for (const Json& type : entry.at("types")) {
        path.add({type.at("label"), type.at("dtype"), type.at("rank"), type.at("first")});
      }
      if (path.path.empty() || path.types.empty()) throw DataError("the trees' schema is damaged");
      read_counts(entry.at("splits"), path.splits);
      if (!entry.contains("moments")) continue;
      path.moments = parse_moments(entry.at("moments"));
      for (auto& [split, counts] : path.splits) {
        const Json& written = entry.at("splits").at(split);
        counts.moments.reset();
        if (path.splits.size() == 1) counts.moments = path.moments;
        if (written.size() > 3) counts.moments = parse_moments(written.at(3));
      }
    }
  } catch (const Json::exception& error) {
    fail<DataError>("the trees' schema is damaged: {}", error.what());
  }
  return schema;
}

}  // namespace shardsmith
