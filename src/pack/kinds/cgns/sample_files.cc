#include <algorithm>
#include <map>
#include <set>

#include "base/heartbeat.h"
#include "base/text.h"
#include "dataset/discovery/file_names.h"
#include "formats/cgns/file.h"
#include "formats/vtk/file.h"
#include "io/file.h"
#include "io/folder.h"
#include "pack/kinds/cgns/cgns.h"
#include "pack/sources/sources.h"
#include "simulation/measure.h"

namespace shardsmith {
namespace {

bool is_vtk_file(const std::string& path) {
  const std::string extension = extension_of(path);
  return vtk::is_vtk_extension(extension) ||
         (!is_sample_extension(extension) && vtk::starts_like_vtk(io::read_start(path, 1024)));
}

bool is_vtk_series(const std::string& path) { return extension_of(path) == "pvd"; }

// About what its arrays take once they are decoded, which a list of pieces does not tell.
int64_t vtk_bytes(const std::string& path) {
  return extension_of(path) == "pvtu" ? Measurer::kHeldBytes : 4 * io::status(path).size;
}

cgns::File read_mesh_file(const std::string& path, const std::string& encoding) {
  return is_vtk_file(path) ? cgns::File{vtk::read_file(path)} : cgns::read_file(path, encoding);
}

// What a file that cannot be read gives is nothing: its own turn will report it.
std::optional<cgns::File> try_reading(const std::string& path, const std::string& encoding) {
  heartbeat();
  try {
    return read_mesh_file(path, encoding);
  } catch (const DataError&) {
    return {};
  } catch (const NotFoundError&) {
    return {};
  }
}

std::string series_of(const std::string& path) {
  return ascii_lower(split_number(io::name_of(path)).stem);
}

// The files, such as a mesh, that files of another series link to.
std::set<std::string> link_targets(const std::vector<std::string>& files,
                                   const std::string& encoding) {
  std::map<std::string, std::vector<std::string>> series;
  for (const std::string& path : files) series[series_of(path)].push_back(path);
  if (series.size() < 2) return {};
  std::map<std::string, std::string> named;
  for (const std::string& path : files) named.emplace(io::canonical(path), path);

  std::set<std::string> targets;
  for (const auto& [stem, members] : series) {
    for (const std::string& path : members) {
      bool links_to_series = false;
      for (const std::string& linked : try_reading(path, encoding).value_or(cgns::File()).linked) {
        const auto target = named.find(linked);
        if (target == named.end() || series_of(target->second) == stem) continue;
        targets.insert(target->second);
        links_to_series |= series.at(series_of(target->second)).size() > 1;
      }
      // Only then can the next file have another target.
      if (!links_to_series) break;
    }
  }
  return targets;
}

// Numbers are compared by value, as in run_2 and run_10.
bool is_naturally_before(std::string_view a, std::string_view b) {
  const auto take_digits = [](std::string_view& text) {
    std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    while (digits.size() > 1 && digits[0] == '0') digits.remove_prefix(1);
    return digits;
  };
  std::string_view left = a;
  std::string_view right = b;
  while (!left.empty() && !right.empty()) {
    if (is_digits(left.substr(0, 1)) && is_digits(right.substr(0, 1))) {
      const std::string_view x = take_digits(left);
      const std::string_view y = take_digits(right);
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
    } else if (left[0] == right[0]) {
      left.remove_prefix(1);
      right.remove_prefix(1);
    } else {
      break;
    }
  }
  return left == right ? a < b : left < right;
}

// `found` has the folder's CGNS files. Beside those, VTK files are no steps, and one with the name
// of such a file is its copy.
void add_vtk_files(std::vector<std::string> paths, const std::set<std::string>& listed_elsewhere,
                   SampleFolder& found, Warnings& warnings) {
  std::set<std::string> listed;
  for (const std::string& path : paths) add_listed_files(path, listed);
  const auto stem = [](const std::string& path) { return path.substr(0, path.rfind('.')); };
  std::set<std::string> stems;
  for (const std::string& path : found.files) stems.insert(stem(path));
  std::erase_if(paths, [&](const std::string& path) {
    const std::string canonical = io::canonical(path);
    if (!is_vtk_series(path) &&
        (listed.contains(canonical) || listed_elsewhere.contains(canonical)))
      return true;
    if (!stems.contains(stem(path))) return false;
    warnings.add("VTK files that have the name of a CGNS file beside them are left out");
    return true;
  });
  std::ranges::sort(paths, is_naturally_before);
  const bool are_steps =
      found.files.empty() && (paths.size() == 1 || std::ranges::none_of(paths, is_vtk_series));
  (are_steps ? found.files : found.singles) = std::move(paths);
}

void add_series(const std::string& path, std::vector<SamplePart>& parts) {
  try {
    for (const vtk::Step& step : vtk::steps_of_series(path)) {
      int64_t bytes = 0;
      for (const vtk::Step::Part& part : step.parts) bytes += vtk_bytes(part.path);
      parts.push_back({bytes, "", [step] { return piece_of_tree(vtk::read_step(step)); }});
    }
  } catch (const DataError& error) {
    parts.push_back(
        {0, "", [cause = std::string(error.what())]() -> Piece { throw DataError(cause); }});
  }
}

}  // namespace

bool is_mesh_extension(std::string_view extension) {
  return is_sample_extension(extension) || vtk::is_vtk_extension(extension);
}

void add_listed_files(const std::string& path, std::set<std::string>& listed) {
  try {
    for (const std::string& file : vtk::listed_files(path)) listed.insert(io::canonical(file));
  } catch (const DataError&) {      // NOLINT(bugprone-empty-catch): its own turn will report it.
  } catch (const NotFoundError&) {  // NOLINT(bugprone-empty-catch)
  }
}

void add_sample_to_digest(const std::vector<std::string>& files, Hasher& digest) {
  constexpr int64_t kEndBytes = 128 << 10;
  for (const std::string& path : files) {
    add_to_digest(path, digest, kEndBytes);
    for (const std::string& listed : vtk::listed_files(path)) {
      heartbeat();
      if (io::status(listed).kind == io::Kind::kFile) add_to_digest(listed, digest, kEndBytes);
    }
  }
}

bool is_mesh_file(const std::string& path) {
  if (is_sample_extension(extension_of(path)) || is_vtk_file(path)) return true;
  const std::string start = io::read_start(path, 16);
  return start.starts_with("\x89HDF\r\n") || start.find("ADF Database") == 4;
}

SampleFolder list_sample_folder(const std::string& folder, const std::string& encoding,
                                Warnings& warnings, const std::set<std::string>& listed) {
  SampleFolder found;
  std::vector<std::string> vtk_files;
  for (const io::Entry& entry : io::list(folder)) {
    if (io::is_litter(entry.name)) continue;
    if (entry.kind == io::Kind::kFolder) {
      found.folders.push_back(entry.name);
    } else if (is_sample_extension(extension_of(entry.name))) {
      found.files.push_back(io::join(folder, entry.name));
    } else if (vtk::is_vtk_extension(extension_of(entry.name))) {
      vtk_files.push_back(io::join(folder, entry.name));
    }
  }
  // Beside files that say what they are, other HDF5 files are a solver's own.
  const auto says_cgns = [](const std::string& path) {
    return ascii_lower(io::name_of(path)).find(".cgns") != std::string::npos ||
           extension_of(path) == "adf";
  };
  if (!vtk_files.empty() || std::ranges::any_of(found.files, says_cgns)) {
    std::erase_if(found.files, [&](const std::string& path) {
      return !says_cgns(path) && !try_reading(path, encoding);
    });
  }
  std::ranges::sort(found.files, is_naturally_before);
  std::ranges::sort(found.folders, is_naturally_before);

  for (const std::string& target : link_targets(found.files, encoding)) {
    std::erase(found.files, target);
    warnings.add(fmt::format(
        "files named {} are no samples or steps themselves: others link to them, and get what they "
        "link to",
        printable(io::name_of(target))));
  }
  add_vtk_files(std::move(vtk_files), listed, found, warnings);
  found.is_series = std::ranges::all_of(found.files, [&](const std::string& path) {
    return series_of(path) == series_of(found.files[0]);
  });
  return found;
}

bool states_successive_times(const std::vector<std::string>& files, const std::string& encoding) {
  std::vector<double> times;
  if (files.size() < 2) return false;
  for (size_t i = 0; i < 2; ++i) {
    const std::optional<cgns::File> file = try_reading(files[i], encoding);
    if (!file) return false;
    const Steps steps = find_steps(file->tree);
    if (steps.times.size() != 1 || steps.counted) return false;
    times.push_back(steps.times[0]);
  }
  return times[0] != times[1];
}

std::vector<SamplePart> parts_of_files(const std::vector<std::string>& files,
                                       const std::string& encoding) {
  std::vector<SamplePart> parts;
  parts.reserve(files.size());
  for (const std::string& path : files) {
    if (is_vtk_series(path)) {
      add_series(path, parts);
      continue;
    }
    const int64_t bytes =
        vtk::is_vtk_extension(extension_of(path)) ? vtk_bytes(path) : io::status(path).size;
    parts.push_back({bytes, files.size() > 1 ? io::name_of(path) : "", [=] {
                       Piece piece = piece_of_tree(read_mesh_file(path, encoding).tree);
                       piece.number = split_number(io::name_of(path)).number;
                       return piece;
                     }});
  }
  return parts;
}

}  // namespace shardsmith
