// A problem definition names samples by their split and their position in it. Our ids, such as
// "train/sample_000000003", say where each was, so it can be followed to where it is now.

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <optional>
#include <set>

#include "base/text.h"
#include "base/units.h"
#include "formats/yaml_text.h"
#include "io/folder.h"
#include "simulation/plaid/metadata.h"

namespace shardsmith::plaid {
namespace {

struct Place {
  std::string split;
  int64_t position;
};

// What becomes of a definition's train_split or test_split.
struct Choice {
  std::set<std::string> whole_splits;
  std::map<std::string, std::vector<int64_t>> positions;
  bool has_moved = false;
  bool is_ambiguous = false;
  std::vector<std::string> missing;

  void add(const Place& place) { positions[place.split].push_back(place.position); }

  YAML::Node to_yaml() const {
    YAML::Node node(YAML::NodeType::Map);
    for (const std::string& split : whole_splits) {
      node.force_insert(yaml_string(split), YAML::Load("all"));
    }
    for (const auto& [split, numbers] : positions) {
      if (whole_splits.contains(split)) continue;
      YAML::Node list;
      for (const int64_t number : numbers) list.push_back(YAML::Load(std::to_string(number)));
      node.force_insert(yaml_string(split), list);
    }
    return node;
  }
};

class SamplePlaces {
 public:
  explicit SamplePlaces(const SampleIds& ids) {
    constexpr std::string_view kMiddle = "/sample_";
    for (const auto& [split, samples] : ids) {
      for (int64_t position = 0; position < std::ssize(samples); ++position) {
        const std::string& id = samples[position];
        const size_t middle = id.rfind(kMiddle);
        if (middle == std::string::npos) continue;
        const auto number = parse_number<int64_t>(id.substr(middle + kMiddle.size()));
        if (!number) continue;
        const std::string source = id.substr(0, middle);
        places_[source][*number].push_back({split, position});
        std::string& common = sources_.emplace(split, source).first->second;
        if (common != source) common.clear();
      }
    }
  }

  // The definition with the samples' present positions, which is the text itself if none has
  // moved. Where samples share an id, only the dataset that was packed first can tell its own:
  // for any other, nothing is returned.
  std::optional<std::string> renumber(const std::string& path, const std::string& text,
                                      bool is_of_first_dataset, Warnings& warnings) const {
    const std::string name = printable(path);
    try {
      YAML::Node definition = YAML::Load(text);
      bool has_changed = false;
      for (const char* key : {"train_split", "test_split"}) {
        const YAML::Node splits = std::as_const(definition)[key];
        if (!splits || splits.IsNull()) continue;
        Choice choice;
        for (const auto& [split, chosen] : splits.as<std::map<std::string, YAML::Node>>()) {
          if (chosen.IsScalar() && chosen.Scalar() == "all") {
            choose_all(split, choice);
            continue;
          }
          for (const int64_t number : chosen.as<std::vector<int64_t>>()) {
            choose(split, number, choice);
          }
        }
        if (choice.is_ambiguous) {
          warnings.add(
              fmt::format("{} names samples whose ids occur more than once, so {}", name,
                          is_of_first_dataset ? "it takes the first of each" : "it is left out"));
          if (!is_of_first_dataset) return std::nullopt;
        }
        if (!choice.missing.empty()) {
          warnings.add(fmt::format("{}: its {} is written without {}, which the export lacks", name,
                                   key, quoted_list(choice.missing)));
        }
        if (!choice.has_moved && choice.missing.empty()) continue;
        // Assigning would change the other key too, if that is an alias of this one.
        definition.remove(key);
        definition.force_insert(YAML::Load(key), choice.to_yaml());
        has_changed = true;
      }
      return has_changed ? yaml_text(definition) : text;
    } catch (const YAML::Exception& error) {
      warnings.add(fmt::format(
          "{} is written as it was, since it is not understood ({}). Check the samples it names.",
          name, error.msg));
      return text;
    }
  }

 private:
  void choose(const std::string& split, int64_t number, Choice& choice) const {
    const auto samples = places_.find(split);
    if (samples == places_.end() || !samples->second.contains(number)) {
      choice.missing.push_back(fmt::format("{}/sample_{:09}", split, number));
      return;
    }
    const std::vector<Place>& found = samples->second.at(number);
    choice.add(found[0]);
    choice.is_ambiguous |= found.size() > 1;
    choice.has_moved |= found[0].split != split || found[0].position != number;
  }

  void choose_all(const std::string& split, Choice& choice) const {
    const auto samples = places_.find(split);
    if (samples == places_.end()) {
      choice.missing.push_back(split + "/*");
      return;
    }
    for (const auto& [number, found] : samples->second) {
      for (const Place& place : found) {
        const bool is_whole = sources_.at(place.split) == split;
        if (is_whole) choice.whole_splits.insert(place.split);
        choice.add(place);
        choice.has_moved |= !is_whole || place.split != split;
      }
    }
  }

  /// By the split and the position that the id states.
  std::map<std::string, std::map<int64_t, std::vector<Place>>> places_;
  /// For each split of the export, the one that all such ids in it state, or "" if they differ.
  std::map<std::string, std::string> sources_;
};

}  // namespace

void add_definitions(const std::vector<Files>& origins, const SampleIds& ids, Files& files,
                     Warnings& warnings) {
  const SamplePlaces places(ids);
  for (const Files& origin : origins) {
    const bool is_first = &origin == origins.data();
    for (const auto& [path, text] : origin) {
      if (path == kInfos) continue;
      if (io::parent_of(path) != "problem_definitions" || io::is_litter(io::name_of(path)) ||
          path.find('\0') != std::string::npos) {
        warnings.add(printable(path) + " is left out, since PLAID 1.0 does not read it");
        continue;
      }
      const auto renumbered = places.renumber(path, text, is_first, warnings);
      if (!renumbered || files.emplace(path, *renumbered).first->second == *renumbered) continue;
      warnings.add(fmt::format(
          "the samples came from PLAID datasets that differ in {}; that of the first is written",
          printable(path)));
    }
  }
}

}  // namespace shardsmith::plaid
