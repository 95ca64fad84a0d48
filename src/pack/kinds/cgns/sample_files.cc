#include <algorithm>
#include <map>
#include <set>

#include "base/heartbeat.h"
#include "base/text.h"
#include "dataset/discovery/file_names.h"
#include "formats/cgns/file.h"
#include "io/file.h"
#include "io/folder.h"
#include "pack/kinds/cgns/cgns.h"

namespace shardsmith {
namespace {

// What a file that cannot be read gives is nothing: its own turn will report it.
std::optional<cgns::File> try_reading(const std::string& path, const std::string& encoding) {
  heartbeat();
  try {
    return cgns::read_file(path, encoding);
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

}  // namespace

bool is_cgns_file(const std::string& path) {
  if (is_sample_extension(extension_of(path))) return true;
  const std::string start = io::read_start(path, 16);
  return start.starts_with("\x89HDF\r\n") || start.find("ADF Database") == 4;
}

SampleFolder list_sample_folder(const std::string& folder, const std::string& encoding,
                                Warnings& warnings) {
  SampleFolder found;
  for (const io::Entry& entry : io::list(folder)) {
    if (io::is_litter(entry.name)) continue;
    if (entry.kind == io::Kind::kFolder) {
      found.folders.push_back(entry.name);
    } else if (is_sample_extension(extension_of(entry.name))) {
      found.files.push_back(io::join(folder, entry.name));
    }
  }
  // Beside files that say what they are, other HDF5 files are a solver's own.
  const auto says_cgns = [](const std::string& path) {
    return ascii_lower(io::name_of(path)).find(".cgns") != std::string::npos ||
           extension_of(path) == "adf";
  };
  if (std::ranges::any_of(found.files, says_cgns)) {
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
  found.is_series = std::ranges::all_of(found.files, [&](const std::string& path) {
    return series_of(path) == series_of(found.files[0]);
  });
  return found;
}

bool states_successive_times(const std::vector<std::string>& files, const std::string& encoding) {
  std::vector<double> times;
  for (size_t i = 0; i < 2 && i < files.size(); ++i) {
    const std::optional<cgns::File> file = try_reading(files[i], encoding);
    if (!file) return false;
    const Steps steps = find_steps(file->tree);
    if (steps.times.size() != 1 || steps.counted) return false;
    times.push_back(steps.times[0]);
  }
  return times.size() == 2 && times[0] != times[1];
}

std::vector<SamplePart> parts_of_files(const std::vector<std::string>& files,
                                       const std::string& encoding) {
  std::vector<SamplePart> parts;
  parts.reserve(files.size());
  for (const std::string& path : files) {
    parts.push_back({io::status(path).size, files.size() > 1 ? io::name_of(path) : "", [=] {
                       Piece piece = piece_of_tree(cgns::read_file(path, encoding).tree);
                       piece.number = split_number(io::name_of(path)).number;
                       return piece;
                     }});
  }
  return parts;
}

}  // namespace shardsmith
