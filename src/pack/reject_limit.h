#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pack/rows.h"

namespace shardsmith {

/// The message gives the facts, and no advice.
class TooManyRejects : public DataError {
 public:
  TooManyRejects(const std::string& message, bool missing)
      : DataError(message), mostly_missing(missing) {}
  bool mostly_missing;
};

/// Counts a pack's rejects, and stops it as soon as they are sure to be too many.
class RejectLimit {
 public:
  /// Returns how many records the inputs have, where that can be found at a fair cost.
  using CountRecords = std::function<std::optional<int64_t>()>;

  /// Throws UsageError unless `max_rejects` is a count or a percentage.
  RejectLimit(const std::optional<std::string>& max_rejects, CountRecords count_records);

  /// The limit as the user would put it.
  const std::string& text() const { return text_; }
  const std::map<std::string, int64_t>& kinds() const { return kinds_; }

  void add(int64_t rows, const std::vector<Reject>& rejects, const std::string& input);
  void add(int64_t rows, const std::map<std::string, int64_t>& reject_kinds);

  /// These throw TooManyRejects: while input remains, and at its end.
  void check();
  void check_at_end(bool dataset_has_rows) const;

 private:
  int64_t allowed(int64_t records) const;
  [[noreturn]] void stop(const std::string& lead) const;

  std::string text_ = "1% or 10 rows";
  bool is_default_;
  int64_t count_ = 10;
  double percent_ = 1;
  CountRecords count_records_;
  std::optional<int64_t> total_;

  int64_t rows_ = 0;
  int64_t rejected_ = 0;
  std::map<std::string, int64_t> kinds_;
  std::vector<std::string> examples_;
};

/// "3 missing, 1 cut off"
std::string describe_kinds(const std::map<std::string, int64_t>& kinds);

}  // namespace shardsmith
