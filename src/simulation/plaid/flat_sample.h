// A sample as PLAID flattens it, and what many of them have in common.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "base/hash.h"
#include "shardsmith/detail/plaid_survey.h"
#include "simulation/plaid/dense.h"

namespace shardsmith::plaid {

/// Throws DataError.
[[noreturn]] void cannot_hold(const std::string& path, std::string_view reason);

/// Loads the value, if there is one.
Digest digest_of(const cgns::LazyValue& value);

/// A path's values at all times.
struct FlatPath {
  std::string path;
  std::string label;
  /// Whether it is one of the nodes that PLAID makes up on reading, and does not store.
  bool is_made_up = false;
  /// Whether it has no value at some time.
  bool is_ever_bare = false;
  int64_t steps = 0;
  /// The distinct values.
  std::vector<cgns::LazyValue> blocks;
  std::vector<Digest> hashes;
  /// For each time that has a value: that time, and which block.
  std::vector<std::pair<double, size_t>> uses;

  /// The blocks side by side. Throws DataError, naming the path, if their shapes do not allow it.
  Dense values() const;
  /// Time, start and end of each use.
  Dense times() const;
};

class FlatSample {
 public:
  /// `hash` is that of the value, if there is one. Parents come first. Where a value is new,
  /// `borrowed` says that it must be copied. Throws DataError.
  void add(double time, const cgns::FlatNode& node, const Digest& hash, bool borrowed = false);
  /// Null if there is none.
  const FlatPath* find(const std::string& path) const;

  std::vector<FlatPath> paths;

 private:
  std::unordered_map<std::string, size_t> positions_;
};

/// Counts a sample in. Throws DataError for a path whose label, kind of value or rank changes.
class Surveyor {
 public:
  void add(const FlatSample& sample);

  compat::PlaidSurvey survey;

 private:
  compat::PlaidFeature& count(const std::string& path, const std::string& hash);

  std::unordered_map<std::string, size_t> positions_;
};

}  // namespace shardsmith::plaid
