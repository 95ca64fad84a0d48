// Which CGNS files make up a sample.
#pragma once

#include <string>
#include <vector>

#include "base/warnings.h"
#include "pack/kinds/cgns/sample_parts.h"

namespace shardsmith {

/// Whether a file's name or, failing that, its first bytes say that it is CGNS.
bool is_cgns_file(const std::string& path);

struct SampleFolder {
  /// Paths of the CGNS files, in natural order, without those that only serve the others' links.
  std::vector<std::string> files;
  /// Names, in natural order.
  std::vector<std::string> folders;
  /// Whether the files' names differ only in a number.
  bool is_series = false;
};

SampleFolder list_sample_folder(const std::string& folder, const std::string& encoding,
                                Warnings& warnings);

/// Whether the first two files each state one time, and not the same.
bool states_successive_times(const std::vector<std::string>& files, const std::string& encoding);

std::vector<SamplePart> parts_of_files(const std::vector<std::string>& files,
                                       const std::string& encoding);

}  // namespace shardsmith
