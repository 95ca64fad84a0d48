#include "simulation/plaid/layout.h"

#include <yaml-cpp/yaml.h>

#include "base/fail.h"
#include "base/text.h"
#include "io/file.h"
#include "io/folder.h"

namespace shardsmith::plaid {

YAML::Node read_mapping(const std::string& path) {
  try {
    const YAML::Node node = YAML::Load(io::read_file(path));
    if (!node.IsMap() && !node.IsNull()) fail<DataError>("{} does not hold a mapping", path);
    return node;
  } catch (const YAML::Exception& error) {
    fail<DataError>("{} is not YAML: {}", path, error.what());
  }
}

Layout find_layout(const std::string& folder) {
  const auto has = [&](const std::string& name) { return io::exists(io::join(folder, name)); };
  for (const std::string older : {"dataset/samples", "samples"}) {
    if (has(older + "/sample_000000000")) return {Layout::Kind::kLegacy, io::join(folder, older)};
  }
  if (!has("infos.yaml") || !has("data")) return {};

  const std::string path = io::join(folder, "infos.yaml");
  const YAML::Node infos = read_mapping(path);
  Layout layout{.samples = io::join(folder, "data")};
  try {
    const auto backend = infos["storage_backend"].as<std::string>(
        has("variable_schema.yaml") && !has("data/train/sample_000000000") ? "hf_datasets"
                                                                           : "cgns");
    if (!is_one_of(backend, {"cgns", "hf_datasets"})) {
      fail<DataError>(
          "{} is a PLAID dataset with the '{}' back end, which cannot be read. Open it with PLAID, "
          "and hand its samples to shardsmith.pack_cgns in Python.",
          folder, printable(backend));
    }
    layout.kind = backend == "cgns" ? Layout::Kind::kCgns : Layout::Kind::kHfDatasets;
    if (const YAML::Node counts = infos["num_samples"]) {
      for (const auto& entry : counts) {
        if (entry.second.as<int64_t>() > 0) layout.splits.push_back(entry.first.as<std::string>());
      }
    }
  } catch (const YAML::Exception& error) {
    fail<DataError>("{} is not as PLAID writes it: {}", path, error.what());
  }
  const std::string listed = has("constants") ? io::join(folder, "constants") : layout.samples;
  for (const io::Entry& entry : io::list(listed)) {
    if (entry.kind == io::Kind::kFolder && !io::is_litter(entry.name) &&
        std::ranges::count(layout.splits, entry.name) == 0) {
      layout.splits.push_back(entry.name);
    }
  }
  return layout;
}

}  // namespace shardsmith::plaid
