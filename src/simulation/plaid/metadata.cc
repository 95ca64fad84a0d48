#include "simulation/plaid/metadata.h"

#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/yaml_text.h"
#include "io/folder.h"
#include "simulation/plaid/layout.h"

namespace shardsmith::plaid {
namespace {

constexpr std::string_view kKeyLead = "shardsmith.plaid.";
constexpr std::string_view kUnknown = "unknown";
// Every shard has a copy.
constexpr int64_t kMostMetadataBytes = 8 << 20;

// Without what describes the storage, which an export writes anew.
std::string kept_infos(const std::string& path) {
  YAML::Node infos = read_mapping(path);
  if (!infos.IsMap()) return "";
  infos.remove("num_samples");
  infos.remove("storage_backend");
  for (const char* key : {"owner", "license"}) {
    if (std::as_const(infos)[key].as<std::string>("") == kUnknown) infos.remove(key);
  }
  try {
    return infos.size() > 0 ? yaml_text(infos) : "";
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", path, error.what());
  }
}

void leave_out_others(YAML::Node map, std::initializer_list<std::string_view> known,
                      Warnings& warnings) {
  std::vector<std::string> others;
  for (const auto& entry : map) {
    if (!is_one_of(entry.first.Scalar(), known)) others.push_back(entry.first.Scalar());
  }
  for (const std::string& key : others) map.remove(key);
  if (others.empty()) return;
  warnings.add(fmt::format("{} is written without {}, which PLAID 1.0 refuses", kInfos,
                           quoted_list(others)));
}

// Before version 1.0, the owner and the license lay under `legal`, and more keys were allowed.
void modernize(YAML::Node infos, Warnings& warnings) {
  const YAML::Node legal = std::as_const(infos)["legal"];
  if (!legal || !legal.IsMap()) return;
  for (const auto& entry : legal) infos[entry.first.Scalar()] = entry.second;
  infos.remove("legal");
  leave_out_others(infos, {"owner", "license", "data_production", "data_description"}, warnings);
  if (const YAML::Node production = std::as_const(infos)["data_production"];
      production && production.IsMap()) {
    leave_out_others(
        production,
        {"type", "physics", "simulator", "hardware", "computation_duration", "script", "contact"},
        warnings);
  }
  if (const YAML::Node description = std::as_const(infos)["data_description"];
      description && description.size() > 0) {
    infos["data_description"] = yaml_string(yaml_text(description));
  }
}

std::string infos_text(const std::vector<Files>& origins, const SampleIds& ids,
                       const std::map<std::string, std::string>& given, Warnings& warnings) {
  std::map<std::string, std::vector<std::string>> names;
  YAML::Node rest(YAML::NodeType::Map);
  for (const Files& origin : origins) {
    if (!origin.contains(kInfos)) continue;
    const YAML::Node infos = YAML::Load(origin.at(kInfos));
    modernize(infos, warnings);
    for (const auto& entry : infos) {
      const std::string& key = entry.first.Scalar();
      if (given.contains(key)) {
        const std::string& name = entry.second.Scalar();
        if (std::ranges::count(names[key], name) == 0) names[key].push_back(name);
      } else if (!std::as_const(rest)[key]) {
        rest.force_insert(entry.first, entry.second);
      } else if (yaml_text(rest[key]) != yaml_text(entry.second)) {
        warnings.add(fmt::format(
            "the samples came from PLAID datasets that differ in '{}'; {} has that of the first",
            printable(key), kInfos));
      }
    }
  }
  std::string text;
  for (const std::string key : {"owner", "license"}) {
    std::string value = given.at(key);
    if (value == kUnknown && !names[key].empty()) {
      value = fmt::format("{}", fmt::join(names[key], "; "));
      if (names[key].size() > 1) {
        warnings.add(fmt::format(
            "the samples came from PLAID datasets that differ in their {0}, so {1} lists all: {2}. "
            "--{0} gives another.",
            key, kInfos, quoted_list(names[key])));
      }
    }
    text += key + ": " + yaml_text(yaml_string(value));
  }
  if (rest.size() > 0) text += yaml_text(rest);
  text += "storage_backend: hf_datasets\nnum_samples:\n";
  for (const auto& [split, samples] : ids) {
    text += fmt::format("  \"{}\": {}\n", split, samples.size());
  }
  return text;
}

}  // namespace

MetadataPtr read_metadata(const std::string& folder, Warnings& warnings) {
  Files files;
  int64_t bytes = 0;
  const auto keep = [&](const std::string& name, int64_t size, const auto& read) {
    const bool fits = bytes + size <= kMostMetadataBytes;
    std::string text = fits ? read() : "";
    if (!fits || !is_utf8(name) || !is_utf8(text)) {
      warnings.add(fmt::format("{} is not kept: {}. Copy it into any export yourself.",
                               printable(io::join(folder, name), 1000),
                               fits ? "it is not UTF-8" : "the limit for such files is 8 MiB"));
    } else if (!text.empty()) {
      bytes += size;
      files[name] = std::move(text);
    }
  };
  for (const char* name : {kInfos, "dataset/infos.yaml"}) {
    const std::string path = io::join(folder, name);
    if (const io::Status status = io::status(path); status.kind == io::Kind::kFile) {
      keep(kInfos, status.size, [&] { return kept_infos(path); });
    }
  }
  for (const char* definitions : {"problem_definitions", "problem_definition"}) {
    for (const io::Entry& entry : io::list(io::join(folder, definitions))) {
      if (entry.kind != io::Kind::kFile || io::is_litter(entry.name)) continue;
      const std::string name = io::join(definitions, entry.name);
      const std::string path = io::join(folder, name);
      keep(name, io::status(path).size, [&] { return io::read_file(path); });
    }
  }
  if (files.empty()) return nullptr;
  const std::string value = SortedJson(files).dump();
  return arrow::key_value_metadata({std::string(kKeyLead) + checksum(value).substr(0, 16)},
                                   {value});
}

Files metadata_files(const MetadataPtr& metadata, const SampleIds& ids, const std::string& owner,
                     const std::string& license, Warnings& warnings) {
  const auto fail_damaged = [](const std::exception& error) {
    fail<DataError>("the schema's metadata under {}* is damaged: {}", kKeyLead, error.what());
  };
  Files files;
  try {
    std::vector<Files> origins;
    for (int64_t i = 0; metadata && i < metadata->size(); ++i) {
      if (!metadata->key(i).starts_with(kKeyLead)) continue;
      origins.push_back(parse_json<SortedJson>(metadata->value(i)).get<Files>());
    }
    files[kInfos] = infos_text(origins, ids, {{"owner", owner}, {"license", license}}, warnings);
    add_definitions(origins, ids, files, warnings);
  } catch (const SortedJson::exception& error) {
    fail_damaged(error);
  } catch (const YAML::Exception& error) {
    fail_damaged(error);
  }
  return files;
}

}  // namespace shardsmith::plaid
