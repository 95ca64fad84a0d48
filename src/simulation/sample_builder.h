#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "simulation/measure.h"

namespace shardsmith {

struct BuiltSample {
  StoredSample stored;
  /// For each node.
  std::vector<Moments> moments;
  /// Why steps that came in one tree were not told apart, if so.
  std::string doubt;
  /// Whether several files' times were taken from their names or order.
  bool has_guessed_times = false;
};

/// Joins a sample's pieces, keeping each distinct node once.
class SampleBuilder {
 public:
  /// Throws DataError if the sample passes a limit.
  void add(const MeasuredPiece& piece);

  /// Orders the steps by time. `times`, if any, take the place of the pieces' own. Throws DataError
  /// if there is no step, or if two have one time.
  BuiltSample finish(const std::vector<double>& times = {}) &&;

 private:
  int32_t position_of(const MeasuredNode& node);
  std::vector<double> choose_times();

  BuiltSample built_;
  std::unordered_map<Digest, int32_t, DigestHash> positions_;
  int64_t pieces_ = 0;
  /// For each step that has one: the time that it states, and the number in its file's name.
  std::vector<double> stated_;
  std::vector<double> numbers_;
  bool counted_ = false;
  bool has_files_ = false;
};

}  // namespace shardsmith
