#include "pack/history.h"

#include <set>

#include "base/json_text.h"
#include "base/text.h"
#include "dataset/manifest_json.h"

namespace shardsmith {
namespace {

std::string places_file(const DatasetFolder& folder, int64_t revision) {
  return folder.private_file(fmt::format("places-{:05}.json", revision));
}

std::string first_record_digest(const InputFile& input, const SourceContext& context) {
  if (input.is_one_pass()) return "";
  Hasher digest;
  open_source(input, context)->read(1, digest);
  return digest.hex();
}

// Puts folders in front of the name, one by one, until it is free.
std::string free_name(const InputFile& input, bool shares_name,
                      const std::set<std::string>& taken) {
  std::string name = input.name;
  for (std::string folder = io::parent_of(input.location); folder.size() > 1;
       folder = io::parent_of(folder)) {
    if (!shares_name && !taken.contains(name)) break;
    name = io::join(as_utf8(io::name_of(folder)), name);
    shares_name = false;
  }
  std::string numbered = name;
  for (int number = 2; taken.contains(numbered); ++number) {
    numbered = fmt::format("{}#{}", name, number);
  }
  return numbered;
}

class Matcher {
 public:
  Matcher(const std::vector<InputEntry>& recorded, const Places& places) {
    for (const InputEntry& entry : recorded) {
      const auto place = places.inputs.find(entry.name);
      const bool one_pass = entry.head.empty();
      if (one_pass) {
        add("pass", entry.name, entry);
        continue;
      }
      add("head", io::name_of(entry.name) + entry.head, entry);
      if (place != places.inputs.end()) add("place", place->second, entry);
      if (place == places.inputs.end()) add("name", io::name_of(entry.name), entry);
    }
  }

  const InputEntry* claim(std::string_view by, const std::string& key) {
    for (const InputEntry* entry : index_[{by, key}]) {
      if (claimed_.insert(entry).second) return entry;
    }
    return nullptr;
  }

 private:
  void add(std::string_view by, const std::string& key, const InputEntry& entry) {
    index_[{by, key}].push_back(&entry);
  }

  std::map<std::pair<std::string_view, std::string>, std::vector<const InputEntry*>> index_;
  std::set<const InputEntry*> claimed_;
};

}  // namespace

std::optional<Places> Places::read(const DatasetFolder& folder, int64_t revision) {
  const std::string path = places_file(folder, revision);
  if (!io::exists(path)) return std::nullopt;
  try {
    const Json json = Json::parse(io::read_file(path));
    Places places{.root = json.at("root")};
    for (const Json& pair : json.at("inputs")) places.inputs[pair.at(0)] = pair.at(1);
    return places;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

void Places::write(const DatasetFolder& folder, int64_t revision, io::Sync sync) const {
  Json pairs = Json::array();
  for (const auto& [name, place] : inputs) pairs.push_back(Json::array({name, place}));
  io::replace_file(places_file(folder, revision), dump({{"inputs", pairs}, {"root", root}}),
                   io::join(folder.work_folder(revision), "places.staged"), sync);
}

std::vector<InputEntry> identify(std::vector<InputFile>& inputs,
                                 const std::vector<InputEntry>& recorded, Places& places,
                                 const SourceContext& context) {
  Matcher matcher(recorded, places);
  std::set<std::string> taken;
  for (const InputEntry& entry : recorded) taken.insert(entry.name);
  std::set<std::string> one_pass_names;
  std::map<std::string, int> name_counts;
  std::vector<const InputEntry*> known;
  for (InputFile& input : inputs) {
    if (input.is_one_pass()) {
      input.name = *one_pass_names.insert(free_name(input, false, one_pass_names)).first;
    }
    known.push_back(input.is_one_pass() ? matcher.claim("pass", input.name)
                                        : matcher.claim("place", checksum(input.location)));
    ++name_counts[input.name];
  }

  std::vector<InputEntry> entries;
  for (size_t i = 0; i < inputs.size(); ++i) {
    InputFile& input = inputs[i];
    const std::string head = known[i] != nullptr ? "" : first_record_digest(input, context);
    if (known[i] == nullptr && !input.is_one_pass()) {
      known[i] = matcher.claim("head", input.name + head);
      if (known[i] != nullptr && places.inputs.contains(known[i]->name)) {
        context.warnings->add(
            fmt::format("{} is taken to be the input of that name that was packed from another "
                        "folder, since it starts alike",
                        printable(input.input.path)));
      }
      if (known[i] == nullptr) known[i] = matcher.claim("name", input.name);
    }
    InputEntry entry = known[i] != nullptr
                           ? *known[i]
                           : InputEntry{free_name(input, name_counts[input.name] > 1, taken), head};
    if (!input.split.empty()) entry.split = input.split;
    if (!context.settings.split.empty()) entry.split = context.settings.split;
    taken.insert(entry.name);
    input.name = entry.name;
    input.split = entry.split;
    if (!input.is_one_pass()) places.inputs[entry.name] = checksum(input.location);
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace shardsmith
