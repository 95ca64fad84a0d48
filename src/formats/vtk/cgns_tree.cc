#include "formats/vtk/cgns_tree.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "formats/cgns/element_types.h"
#include "formats/vtk/sections.h"

namespace shardsmith::vtk {
namespace {

cgns::LazyValue integer_value(std::vector<int64_t> numbers, Shape shape = {}) {
  if (shape.empty()) shape = {std::ssize(numbers)};
  if (std::ranges::any_of(numbers, [](int64_t n) { return n > INT32_MAX || n < -INT32_MAX; })) {
    return cgns::held_value("<i8", shape, arrow::Buffer::FromVector(std::move(numbers)));
  }
  return cgns::held_value(
      "<i4", shape,
      arrow::Buffer::FromVector(std::vector<int32_t>(numbers.begin(), numbers.end())));
}

// `width` bytes from `offset` on, of these tuples or else of all.
BufferPtr part_of_tuples(const DataArray& array, const std::vector<int64_t>* tuples, int64_t offset,
                         int64_t width) {
  const int64_t count = tuples != nullptr ? std::ssize(*tuples) : array.tuples();
  const int64_t stride = array.tuple_bytes();
  BufferPtr bytes = allocate<char>(count * width);
  for (int64_t i = 0; i < count; ++i) {
    const char* const from =
        &array.bytes[((tuples != nullptr ? (*tuples)[i] : i) * stride) + offset];
    std::copy_n(from, width, bytes->mutable_data_as<char>() + (i * width));
  }
  return bytes;
}

// The CGNS library has no unsigned integers in solutions.
std::string signed_dtype(const DataArray& array) {
  if (array.dtype != "<u8") return array.dtype;
  return std::ranges::all_of(array.integers(), [](int64_t n) { return n >= 0; }) ? "<i8" : "<u8";
}

class TreeWriter {
 public:
  cgns::Tree tree;

  std::string add(std::string_view parent, std::string name, const char* label,
                  cgns::LazyValue value = {}) {
    heartbeat();
    std::ranges::replace(name, '/', '_');
    cgns::check_new_node(tree, parent, name);
    tree.push_back({cgns::child_path(parent, name), label, std::move(value)});
    return tree.back().path;
  }

  // CGNS has an array for each component.
  void add_components(const std::string& parent, const DataArray& array,
                      const std::vector<int64_t>* tuples, bool is_vector = false) {
    const std::string dtype = signed_dtype(array);
    const int64_t item = array.item_bytes();
    for (int64_t i = 0; i < array.components; ++i) {
      std::string name = array.name;
      if (array.components > 3) {
        name += fmt::format("_{}", i);
      } else if (array.components > 1 || is_vector) {
        name += "XYZ"[i];
      }
      const BufferPtr bytes = part_of_tuples(array, tuples, i * item, item);
      add(parent, name, "DataArray_t", cgns::held_value(dtype, {bytes->size() / item}, bytes));
    }
  }

  // No solution can hold texts, or lie on NODE elements alone, so those have no `location`.
  void add_data(const std::string& zone, const std::string& location, std::string_view stem,
                std::span<const DataArray> arrays, const Section* section, bool is_part) {
    const std::vector<int64_t>* const tuples = section != nullptr ? &section->cells : nullptr;
    for (const bool texts : {false, true}) {
      const auto is_wanted = [&](const DataArray& array) {
        return (array.dtype == "|S1") == texts;
      };
      if (std::ranges::none_of(arrays, is_wanted)) continue;
      const std::string name = fmt::format("{}{}", stem, texts ? "Texts" : "Fields");
      const bool is_located = !texts && !location.empty();
      // CGNS 3.4 opens no file that has a solution on faces.
      const bool is_region = is_located && is_part;
      const std::string parent =
          is_region ? add(zone, name, "ZoneSubRegion_t", integer_value({section->dimension}))
                    : add(zone, name, is_located ? "FlowSolution_t" : "UserDefinedData_t");
      if (is_located) add(parent, "GridLocation", "GridLocation_t", cgns::text_value(location));
      if (is_region) add(parent, "PointRange", "IndexRange_t", range_of(*section, {1, 2}));
      for (const DataArray& array : arrays) {
        if (!is_wanted(array)) continue;
        if (!texts) {
          add_components(parent, array, tuples);
          continue;
        }
        const BufferPtr bytes = part_of_tuples(array, tuples, 0, array.components);
        add(parent, array.name, "DataArray_t",
            cgns::held_value("|S1", {array.components, bytes->size() / array.components}, bytes));
      }
    }
  }

  void add_section(const std::string& zone, Section& section) {
    const std::string path =
        add(zone, section.name, "Elements_t", integer_value({section.type, 0}));
    add(path, "ElementRange", "IndexRange_t", range_of(section, {2}));
    if (cgns::element_type(section.type) == nullptr) {
      add(path, "ElementStartOffset", "DataArray_t", integer_value(section.entries.starts));
    }
    add(path, "ElementConnectivity", "DataArray_t",
        integer_value(std::move(section.entries.values)));
  }

  void add_zone(const std::string& base, const std::string& name, Grid& grid,
                std::vector<Section>& sections) {
    const auto has_cells = [](const Section& section) { return !section.cells.empty(); };
    const auto top = std::ranges::find_if(sections, has_cells);
    const int64_t cells = top != sections.end() ? top->entries.size() : 0;
    const std::string zone =
        add(base, name, "Zone_t", integer_value({grid.points.tuples(), cells, 0}, {1, 3}));
    add(zone, "ZoneType", "ZoneType_t", cgns::text_value("Unstructured"));
    grid.points.name = "Coordinate";
    add_components(add(zone, "GridCoordinates", "GridCoordinates_t"), grid.points, nullptr, true);
    for (Section& section : sections) add_section(zone, section);
    add_data(zone, "Vertex", "Vertex", grid.point_data, nullptr, false);
    for (auto section = top; section != sections.end(); ++section) {
      constexpr std::array kParts = {"", "EdgeCenter", "FaceCenter"};
      const std::string location = section == top ? "CellCenter" : kParts.at(section->dimension);
      add_data(zone, location, location.empty() ? "Node" : location, grid.cell_data, &*section,
               section != top);
    }
  }

  void add_time(const std::string& base, std::optional<double> time) {
    if (!time) return;
    const std::string path = add(base, "Time", "BaseIterativeData_t", integer_value({1}));
    add(path, "IterationValues", "DataArray_t", integer_value({1}));
    add(path, "TimeValues", "DataArray_t",
        cgns::held_value("<f8", {1}, arrow::Buffer::FromVector(std::vector{*time})));
  }

  void add_globals(std::vector<DataArray> arrays, std::optional<double> time) {
    std::erase_if(arrays, [](const DataArray& array) { return array.bytes.empty(); });
    if (arrays.empty()) return;
    const std::string base = add("", "Global", "CGNSBase_t", integer_value({1, 1}));
    for (const DataArray& array : arrays) {
      Shape shape = {array.components, array.tuples()};
      if (shape[0] == 1 || shape[1] == 1) shape = {volume(shape)};
      add(base, time && array.name == "Time" ? "Time_" : array.name, "DataArray_t",
          cgns::held_value(signed_dtype(array), shape, arrow::Buffer::FromString(array.bytes)));
    }
    add_time(base, time);
  }

 private:
  static cgns::LazyValue range_of(const Section& section, Shape shape) {
    return integer_value({section.first, section.first + section.entries.size() - 1},
                         std::move(shape));
  }
};

}  // namespace

cgns::Tree to_cgns(Contents contents) {
  std::vector<std::vector<Section>> sections;
  // A base's zones have cells of one dimension, in a space of one.
  std::map<std::pair<int64_t, int64_t>, std::vector<size_t>, std::greater<>> bases;
  for (const auto& [name, grid] : contents.grids) {
    int64_t dimension = 1;
    for (const Section& section : sections.emplace_back(sections_of(grid))) {
      dimension = std::max<int64_t>(dimension, section.dimension);
    }
    if (grid.points.tuples() == 0) continue;
    bases[{dimension, std::max(dimension, grid.points.components)}].push_back(sections.size() - 1);
  }
  if (bases.empty()) throw DataError("it has no points");

  TreeWriter writer{{cgns::usual_root()}};
  writer.add("", "CGNSLibraryVersion", "CGNSLibraryVersion_t",
             cgns::held_value("<f4", {1}, arrow::Buffer::FromVector(std::vector{4.0F})));
  for (const auto& [dimensions, zones] : bases) {
    const auto [cell, space] = dimensions;
    const std::string base = writer.add("", fmt::format("Base_{}_{}", cell, space), "CGNSBase_t",
                                        integer_value({cell, space}));
    for (const size_t zone : zones) {
      auto [name, grid] = std::move(contents.grids[zone]);
      writer.add_zone(base, name, grid, sections[zone]);
    }
    writer.add_time(base, contents.time);
  }
  writer.add_globals(std::move(contents.field_data), contents.time);
  cgns::check_paths(writer.tree);
  return std::move(writer.tree);
}

}  // namespace shardsmith::vtk
