// A problem definition names samples by their split and their position in it. Our ids, such as
// "train/sample_000000003", say where each was, so it can be followed to where it is now.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "simulation/plaid/metadata.h"

namespace shardsmith::plaid {

class SamplePlaces {
 public:
  explicit SamplePlaces(const SampleIds& ids);

  /// The definition with the samples' present positions, which is the text itself if none has
  /// moved. Where samples share an id, only the dataset that was packed first can tell its own:
  /// for any other, nothing is returned.
  std::optional<std::string> renumber(const std::string& path, const std::string& text,
                                      bool is_of_first_dataset, Warnings& warnings) const;

 private:
  struct Place {
    std::string split;
    int64_t position;
  };
  struct Choice;

  void choose(const std::string& split, int64_t number, Choice& choice) const;
  void choose_all(const std::string& split, Choice& choice) const;

  /// By the split and the position that the id states.
  std::map<std::string, std::map<int64_t, std::vector<Place>>> places_;
  /// For each split of the export, the one that all such ids in it state, or "" if they differ.
  std::map<std::string, std::string> sources_;
};

}  // namespace shardsmith::plaid
