#pragma once

// VTK's unstructured grids (.vtu), lists of their pieces (.pvtu) and series (.pvd), as CGNS trees.
// The functions throw DataError, without the name of the file that they were given, and
// StorageError.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/cgns/tree.h"

namespace shardsmith::vtk {

bool is_vtk_extension(std::string_view extension);
bool starts_like_vtk(std::string_view contents);

/// One time of a series.
struct Step {
  struct Part {
    std::string zone;
    /// Of a .vtu or .pvtu file.
    std::string path;
  };
  /// If unset, it is the one that the files state, if any.
  std::optional<double> time;
  std::vector<Part> parts;
};

/// Those of a .pvd file, in its order.
std::vector<Step> steps_of_series(const std::string& path);

/// The paths that a .pvd or .pvtu file names, and those that these name. They need not exist.
std::vector<std::string> listed_files(const std::string& path);

cgns::Tree read_step(const Step& step);
cgns::Tree read_file(const std::string& path);
/// Of a .vtu file.
cgns::Tree read_contents(std::string_view contents);

}  // namespace shardsmith::vtk
