#pragma once

#include <vector>

#include "base/row_index.h"
#include "base/warnings.h"
#include "shardsmith/windows.h"

namespace shardsmith {

/// Where the windows of some sources lie, each of which has a length on every axis.
class WindowGrid {
 public:
  /// `lengths` has each source's in turn. Throws UsageError for wrong options, or if the sources
  /// have no window between them. Warns of what is left out.
  WindowGrid(const WindowOptions& options, std::vector<int64_t> lengths, Warnings& warnings);

  /// Those of the options, or the first axis.
  static std::vector<WindowAxis> axes_of(const WindowOptions& options);

  struct Window {
    int64_t source;
    Shape origin;
  };
  Window operator[](int64_t row) const;

  int64_t size() const { return index_.rows(); }
  const std::vector<WindowAxis>& axes() const { return axes_; }
  std::string fingerprint() const;

 private:
  int64_t count_on(const WindowAxis& axis, int64_t length) const;
  void check_coverage(const WindowOptions& options, Warnings& warnings) const;

  std::vector<WindowAxis> axes_;
  bool overlaps_at_end_;
  std::vector<int64_t> lengths_;
  RowIndex index_;
};

}  // namespace shardsmith
