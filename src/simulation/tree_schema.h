#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/json.h"
#include "base/warnings.h"
#include "shardsmith/inspect.h"
#include "simulation/moments.h"
#include "simulation/stored_sample.h"

namespace shardsmith {

/// What some samples' trees have in common, path by path.
class TreeSchema {
 public:
  /// `moments` has an entry for each node, and every value has its hash. `name` is what a conflict
  /// calls the sample.
  void add(const StoredSample& sample, std::span<const Moments> moments, const std::string& split,
           const std::string& name);
  /// Takes in later samples.
  void add(const TreeSchema& later);

  /// Adds a remark for each path that has several types.
  void report_conflicts(Warnings& warnings) const;

  TreeInfo describe() const;

  std::string to_json() const;
  /// Empty text gives an empty schema. Throws DataError.
  static TreeSchema parse(const std::string& json);

  /// How many samples have several steps that could not be told apart.
  int64_t kept_whole = 0;
  /// Of the distinct arrays, which only a commit knows.
  int64_t stored_bytes = 0;

 private:
  struct Counts {
    int64_t samples = 0;
    int64_t steps = 0;
    /// Of the value that all those steps have, or empty.
    std::string hash;
    /// Unset if some of them were packed by a release that only summed up all splits together.
    std::optional<Moments> moments = Moments();

    void add(const Counts& later);
  };
  struct Path {
    std::string path;
    std::vector<NodeType> types;
    std::map<std::string, Counts> splits;
    Moments moments;

    void add(const NodeType& type);
  };
  Path& at(const std::string& path);

  std::map<std::string, Counts> splits_;
  int64_t array_bytes_ = 0;
  /// In the order in which they were met.
  std::vector<Path> paths_;
  std::unordered_map<std::string, size_t> positions_;
};

/// NumPy's name for a dtype, such as "float64"; "text" for characters.
std::string dtype_name(const std::string& dtype);

/// "constant", "varies", or "constant in" some splits.
std::string constancy(const PathInfo& path);
/// Each split's statistics under its name. Those of all together follow, under an empty name, only
/// if some split has none of its own.
std::vector<std::pair<std::string, PathInfo::SplitStatistics>> statistics_to_show(
    const PathInfo& path);
/// Such as "DataArray_t float64, 1-D".
std::string to_text(const NodeType& type);
Json json_of(const NodeType& type);
std::string to_text(const TreeInfo& trees);
std::string to_json(const TreeInfo& trees);

}  // namespace shardsmith
