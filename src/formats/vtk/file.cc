#include "formats/vtk/file.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "base/units.h"
#include "formats/vtk/cgns_tree.h"
#include "io/folder.h"

namespace shardsmith::vtk {
namespace {

// A list often has the paths of another machine, so the last resort is a file beside it.
std::string listed_path(const std::string& list, std::string written) {
  if (written.empty()) throw DataError("one of its entries names no file");
  std::ranges::replace(written, '\\', '/');
  const std::string folder = io::parent_of(list);
  while (written.starts_with("./")) written.erase(0, 2);
  const std::string path = written.starts_with('/') ? written : io::join(folder, written);
  const bool is_absolute = written.starts_with('/') || written.find(":/") == 1;
  return is_absolute && !io::exists(path) ? io::join(folder, io::name_of(written)) : path;
}

std::vector<std::string> piece_files(const Document& document, const std::string& path) {
  std::vector<std::string> files;
  for (const pugi::xml_node piece : document.body().children("Piece")) {
    files.push_back(listed_path(path, piece.attribute("Source").value()));
  }
  return files;
}

// Calls read(document), and puts the file's name before any error.
template <typename Read>
void read_listed(const std::string& path, const Read& read) {
  heartbeat();
  if (io::status(path).kind != io::Kind::kFile) {
    fail<DataError>("it lists {}, which does not exist", printable(path, 1000));
  }
  try {
    const BufferPtr contents = io::map_file(path);
    Document document{std::string_view(*contents)};
    read(document);
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", printable(io::name_of(path)), error.what());
  }
}

// VTK's own name for the time is TimeValue, and VisIt's is TIME.
void add_field_data(Document& document, Contents& contents) {
  for (DataArray& array : read_field_data(document)) {
    if (is_one_of(array.name, {"TimeValue", "TIME"}) && array.dtype[1] == 'f' &&
        std::ssize(array.bytes) == array.item_bytes()) {
      const auto value = cgns::held_value(array.dtype, {1}, arrow::Buffer::FromString(array.bytes));
      const double time = cgns::numbers_of(value)[0];
      if (!contents.time) contents.time = time;
      if (contents.time == time) continue;
    }
    const auto first = std::ranges::find(contents.field_data, array.name, &DataArray::name);
    if (first != contents.field_data.end()) {
      if (first->dtype == array.dtype && first->bytes == array.bytes) continue;
      array.name += fmt::format("_file{}", contents.files);
    }
    contents.field_data.push_back(std::move(array));
  }
  ++contents.files;
}

void add_zone(Document& document, const std::string& path, const std::string& zone,
              Contents& contents) {
  std::vector<Grid> pieces;
  const auto add = [&](Document& one) {
    read_pieces(one, pieces);
    add_field_data(one, contents);
  };
  if (document.type() == "PUnstructuredGrid" && !path.empty()) {
    add_field_data(document, contents);
    for (const std::string& file : piece_files(document, path)) read_listed(file, add);
  } else {
    add(document);
  }
  contents.grids.emplace_back(zone, join_pieces(std::move(pieces)));
}

cgns::Tree read_alone(std::string_view bytes, const std::string& path) {
  Document document(bytes);
  Contents contents;
  add_zone(document, path, "Zone", contents);
  return to_cgns(std::move(contents));
}

std::optional<double> time_of_entry(pugi::xml_node entry) {
  std::string_view written = trim(entry.attribute("timestep").value());
  if (written.empty()) return {};
  if (written.starts_with('+')) written.remove_prefix(1);
  const auto time = parse_number<double>(written);
  if (!time || std::isnan(*time))
    fail<DataError>("its timestep '{}' is not a number", printable(written));
  return time;
}

std::string zone_of_entry(pugi::xml_node entry) {
  std::string zone = "Zone";
  for (const char* attribute : {"group", "name", "part"}) {
    const std::string_view value = trim(entry.attribute(attribute).value());
    if (!is_one_of(value, {"", "0"})) zone.append("_").append(value);
  }
  return zone;
}

}  // namespace

bool is_vtk_extension(std::string_view extension) {
  return is_one_of(extension, {"vtu", "pvtu", "pvd"});
}

bool starts_like_vtk(std::string_view contents) {
  if (contents.starts_with("\xEF\xBB\xBF")) contents.remove_prefix(3);
  const std::string_view start = trim(contents.substr(0, 1024));
  return start.starts_with('<') && start.find("<VTKFile") != std::string_view::npos;
}

std::vector<Step> steps_of_series(const std::string& path) {
  const BufferPtr contents = io::map_file(path);
  const Document document{std::string_view(*contents)};
  std::vector<Step> steps;
  std::map<std::optional<double>, size_t> positions;
  for (const pugi::xml_node entry : document.body().children("DataSet")) {
    heartbeat();
    const std::optional<double> time = time_of_entry(entry);
    const auto [position, is_new] = positions.emplace(time, steps.size());
    if (is_new) steps.push_back({time});
    std::vector<Step::Part>& parts = steps[position->second].parts;
    Step::Part part{zone_of_entry(entry), listed_path(path, entry.attribute("file").value())};
    const auto same = std::ranges::find(parts, part.zone, &Step::Part::zone);
    if (same == parts.end()) {
      parts.push_back(std::move(part));
    } else if (same->path != part.path) {
      fail<DataError>(
          "it lists {} and {} for one timestep and part. Remove one, or give them different parts.",
          printable(io::name_of(same->path)), printable(io::name_of(part.path)));
    }
  }
  if (steps.empty()) throw DataError("it lists no DataSet");
  if (positions.size() > 1 && positions.contains(std::nullopt)) {
    throw DataError("only some of its entries have a timestep");
  }
  // A lone part's name often has its step's number, which would give each step other paths.
  if (std::ranges::all_of(steps, [](const Step& step) { return step.parts.size() == 1; })) {
    for (Step& step : steps) step.parts[0].zone = "Zone";
  }
  return steps;
}

std::vector<std::string> listed_files(const std::string& path) {
  if (extension_of(path) == "pvtu") {
    const BufferPtr contents = io::map_file(path);
    return piece_files(Document(std::string_view(*contents)), path);
  }
  std::vector<std::string> files;
  if (extension_of(path) != "pvd") return files;
  for (const Step& step : steps_of_series(path)) {
    for (const Step::Part& part : step.parts) {
      files.push_back(part.path);
      if (extension_of(part.path) != "pvtu" || !io::exists(part.path)) continue;
      read_listed(part.path, [&](const Document& document) {
        std::ranges::move(piece_files(document, part.path), std::back_inserter(files));
      });
    }
  }
  return files;
}

cgns::Tree read_step(const Step& step) {
  Contents contents{.time = step.time};
  for (const Step::Part& part : step.parts) {
    read_listed(part.path,
                [&](Document& document) { add_zone(document, part.path, part.zone, contents); });
  }
  return to_cgns(std::move(contents));
}

cgns::Tree read_file(const std::string& path) {
  return read_alone(std::string_view(*io::map_file(path)), path);
}

cgns::Tree read_contents(std::string_view contents) { return read_alone(contents, ""); }

}  // namespace shardsmith::vtk
