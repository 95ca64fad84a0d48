#include "pack/appending/history.h"

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/json_text.h"
#include "base/text.h"
#include "base/units.h"
#include "dataset/views/views.h"
#include "pack/planner.h"

namespace shardsmith {
namespace {

std::string first_record_digest(const InputFile& input, const SourceContext& context) {
  if (input.is_one_pass()) return "";
  Hasher digest;
  open_source(input, context)->read(1, digest);
  return digest.hex();
}

std::string wanted_split(const InputFile& input, const Settings& settings) {
  if (!settings.split.empty()) return settings.split;
  return input.split.empty() ? input.shown_split : input.split;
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

// Files in different partitions may have the same name and the same content.
std::string with_partition(const std::string& head, const InputFile& input) {
  if (input.partition.empty()) return head;
  std::map<std::string, std::string> values;
  for (const auto& [key, text] : input.partition) values[key] = text ? "=" + *text : "";
  return checksum(head + dump(values));
}

// A file or folder that is appended by itself is in the partitions of the folders above it too, if
// the dataset has those columns. A column of text stays one.
void follow_partitions(InputFile& input, const arrow::Schema& kept) {
  for (PartitionValue& value : partition_of(input.location + (input.is_row ? "/" : ""))) {
    if (kept.GetFieldIndex(value.key) >= 0 && find_value(input.partition, value.key) == nullptr) {
      input.partition.push_back(std::move(value));
    }
  }
  add_partition_fields(input.partition, input.partition_fields);
  for (FieldPtr& field : input.partition_fields) {
    const FieldPtr known = kept.GetFieldByName(field->name());
    if (known && known->type()->id() == arrow::Type::STRING) field = field->WithType(known->type());
  }
}

class Matcher {
 public:
  Matcher(std::vector<InputFile>& inputs, const Manifest* kept, const Places& places,
          const SourceContext& context)
      : inputs_(inputs), places_(places), context_(context), known_(inputs.size()) {
    for (size_t i = 0; kept != nullptr && i < kept->inputs.size(); ++i) {
      const InputEntry& entry = kept->inputs[i];
      if (entry.head.empty()) {
        one_pass_.push_back(&entry);
        continue;
      }
      by_head_[entry.head].push_back(&entry);
      const auto place = places.inputs.find(entry.name);
      if (place != places.inputs.end()) by_place_[place->second].push_back(&entry);
      if (place == places.inputs.end()) unplaced_[io::name_of(entry.name)].push_back(&entry);
    }
    for (const InputFile& input : inputs) heads_.push_back(first_record_digest(input, context));
  }

  // From the surest sign to the weakest. A file that merely lies in an input's place comes last,
  // since that input may have been renamed to make room for it.
  void match(bool by_content) {
    each_unknown([&](size_t i) { return inputs_[i].is_one_pass() ? replayed(i) : nullptr; });
    each_unknown([&](size_t i) {
      return claim(at_place(i), [&](const InputEntry& entry) { return starts_alike(i, entry); });
    });
    each_unknown([&](size_t i) { return moved(i); });
    if (by_content) each_unknown([&](size_t i) { return renamed(i); });
    each_unknown([&](size_t i) { return claim(at_place(i), [](auto&) { return true; }); });
    each_unknown([&](size_t i) { return namesake(i); });
  }

  const InputEntry* known(size_t input) const { return known_[input]; }
  std::string head(size_t input) const {
    return heads_[input].empty() ? "" : with_partition(heads_[input], inputs_[input]);
  }
  /// Of a new input that is a copy of a recorded one.
  std::vector<Span> copied_spans(size_t input) const {
    return copies_.contains(input) ? copies_.at(input)->spans : std::vector<Span>();
  }

 private:
  using Entries = std::vector<const InputEntry*>;

  void each_unknown(const std::function<const InputEntry*(size_t)>& find) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (known_[i] == nullptr) known_[i] = find(i);
    }
  }

  template <typename Test>
  const InputEntry* claim(const Entries& entries, const Test& fits) {
    for (const InputEntry* entry : entries) {
      if (!claimed_.contains(entry) && fits(*entry)) return *claimed_.insert(entry).first;
    }
    return nullptr;
  }

  const Entries& at_place(size_t i) { return by_place_[checksum(inputs_[i].location)]; }

  bool starts_alike(size_t i, const InputEntry& entry) const {
    return entry.head == heads_[i] || entry.head == head(i);
  }

  // Those that start alike, and whose rows are not in another split than this input's are to be.
  Entries alike(size_t i) {
    Entries entries = by_head_[head(i)];
    if (head(i) != heads_[i]) std::ranges::copy(by_head_[heads_[i]], std::back_inserter(entries));
    const std::string wanted = wanted_split(inputs_[i], context_.settings);
    std::erase_if(entries, [&](const InputEntry* entry) {
      return !wanted.empty() && wanted != (entry->split.empty() ? "train" : entry->split) &&
             (!entry->split.empty() || io::name_of(entry->name) != inputs_[i].name);
    });
    return entries;
  }

  // The rows of a program or a pipe are known by their name and their split.
  const InputEntry* replayed(size_t i) {
    const InputFile& input = inputs_[i];
    const std::string split = input.split.empty() ? input.shown_split : input.split;
    return claim(one_pass_, [&](const InputEntry& entry) {
      return (entry.name == input.name || entry.name.starts_with(input.name + "#")) &&
             (split.empty() || split == (entry.split.empty() ? "train" : entry.split));
    });
  }

  const InputEntry* moved(size_t i) {
    const InputFile& input = inputs_[i];
    const InputEntry* const entry = claim(
        alike(i), [&](const InputEntry& other) { return io::name_of(other.name) == input.name; });
    if (entry != nullptr && places_.inputs.contains(entry->name)) {
      context_.warnings->add(
          fmt::format("{} is taken to be the input of that name that was packed from another "
                      "folder, since it starts alike",
                      printable(input.input.path)));
    }
    return entry;
  }

  const InputEntry* renamed(size_t i) {
    const InputFile& input = inputs_[i];
    if (input.form != InputFile::Form::kFile || is_of_files(input, context_.settings)) return {};
    Entries entries = alike(i);
    std::ranges::stable_sort(entries, std::greater(), records_of);
    for (const InputEntry* entry : entries) {
      if (entry->spans.empty()) break;
      bool has_grown = false;
      try {
        has_grown = Planner({&input, 1}, {entry, 1}, context_, {}).find_new_record() != nullptr;
      } catch (const InputChanged&) {
        continue;
      }
      const bool is_copy = claimed_.contains(entry) || lies_beside(*entry, input);
      // A new pack would take a copy too, unless it is the same file compressed.
      const bool is_twin =
          uncompressed_name(io::name_of(entry->name)) == uncompressed_name(input.name);
      if (is_copy && (has_grown || !is_twin)) {
        context_.warnings->add(fmt::format(
            "{} starts with all the rows of {}, which is still there, so they are added again",
            input.input.path, entry->name));
        return nullptr;
      }
      context_.warnings->add(
          fmt::format("{} has the {} that {} packed as {}, and those are not added again",
                      input.input.path, format_count(records_of(entry), "row"),
                      records_of(entry) == 1 ? "was" : "were", entry->name));
      if (is_copy) copies_[i] = entry;
      return is_copy ? nullptr : *claimed_.insert(entry).first;
    }
    return nullptr;
  }

  // Whether the recorded input is still in this one's folder.
  bool lies_beside(const InputEntry& entry, InputFile input) const {
    const std::string path = io::join(io::parent_of(input.location), io::name_of(entry.name));
    if (path == input.location || io::status(path).kind != io::Kind::kFile) return false;
    input.location = input.input.path = path;
    const std::string head = first_record_digest(input, context_);
    return entry.head == head || entry.head == with_partition(head, input);
  }

  // In a copy without .shardsmith nothing says where an input lay. A folder is known by its name
  // there, since its files are checked one by one.
  const InputEntry* namesake(size_t i) {
    const InputFile& input = inputs_[i];
    if (input.is_one_pass() || copies_.contains(i)) return nullptr;
    const Entries& entries = unplaced_[input.name];
    if (input.form != InputFile::Form::kFile) return claim(entries, [](auto&) { return true; });
    if (std::ranges::any_of(entries, [&](auto* entry) { return !claimed_.contains(entry); })) {
      context_.warnings->add(fmt::format(
          "{} starts otherwise than the input of that name that was packed, so all its rows are "
          "added. If it is that file with changes, pack it again with --overwrite.",
          input.input.path));
    }
    return nullptr;
  }

  static int64_t records_of(const InputEntry* entry) {
    int64_t records = 0;
    for (const Span& span : entry->spans) records += span.records;
    return records;
  }

  const std::vector<InputFile>& inputs_;
  const Places& places_;
  const SourceContext& context_;
  std::vector<std::string> heads_;
  Entries one_pass_;
  std::map<std::string, Entries> by_head_;
  std::map<std::string, Entries> by_place_;
  /// By file name.
  std::map<std::string, Entries> unplaced_;
  std::set<const InputEntry*> claimed_;
  Entries known_;
  std::map<size_t, const InputEntry*> copies_;
};

// What the caller says comes first, then what was recorded, then what the input shows. An entry
// without a split is subject to --validation and --test, as rows of train are.
void settle_split(InputEntry& entry, const InputFile& input, const SourceContext& context) {
  const Settings& settings = context.settings;
  const bool is_asked = !input.split.empty() || !settings.split.empty();
  if (!is_asked && !entry.split.empty()) return;
  std::string wanted = wanted_split(input, settings);
  if (wanted == "train" && settings.split.empty() &&
      (settings.validation + settings.test > 0 || (!is_asked && !entry.spans.empty()))) {
    wanted.clear();
  }
  if (!is_asked && !wanted.empty() && !entry.spans.empty()) {
    context.warnings->add(fmt::format(
        "{} belongs in '{}', but its earlier rows were packed without that split. --overwrite "
        "moves them.",
        entry.name, wanted));
  }
  entry.split = std::move(wanted);
}

}  // namespace

std::optional<Places> Places::read(const DatasetFolder& folder, int64_t revision) {
  const std::string path = folder.places_file(revision);
  if (!io::exists(path)) return std::nullopt;
  try {
    const Json json = parse_json(io::read_file(path));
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
  io::replace_file(folder.places_file(revision), dump({{"inputs", pairs}, {"root", root}}),
                   io::join(folder.work_folder(revision), "places.staged"), sync);
}

void KeptVersion::scan(const std::vector<std::string>& columns,
                       const std::function<void(const arrow::RecordBatch&)>& visit) const {
  for (const std::string& split : split_names(manifest.shards)) {
    scan_rows(open(folder.file(""), {.split = split, .columns = columns}),
              [&](int64_t /*first*/, const BatchPtr& batch) { visit(*batch); });
  }
}

std::vector<InputEntry> identify(std::vector<InputFile>& inputs, const Manifest* kept,
                                 Places& places, const SourceContext& context, bool by_content) {
  std::set<std::string> taken;
  for (size_t i = 0; kept != nullptr && i < kept->inputs.size(); ++i) {
    taken.insert(kept->inputs[i].name);
  }
  std::map<std::string, int> name_counts;
  for (InputFile& input : inputs) {
    if (input.is_one_pass()) continue;
    ++name_counts[input.name];
    if (kept != nullptr) follow_partitions(input, *kept->schema);
  }
  Matcher matcher(inputs, kept, places, context);
  matcher.match(by_content);

  std::vector<InputEntry> entries;
  for (size_t i = 0; i < inputs.size(); ++i) {
    InputFile& input = inputs[i];
    const InputEntry* const known = matcher.known(i);
    InputEntry entry =
        known != nullptr
            ? *known
            : InputEntry{free_name(input, name_counts[input.name] > 1, taken), matcher.head(i)};
    settle_split(entry, input, context);
    if (known == nullptr) entry.spans = matcher.copied_spans(i);
    for (const PartitionValue& value : input.partition) {
      if (known == nullptr || kept->schema->GetFieldIndex(value.key) >= 0) continue;
      context.warnings->add(fmt::format(
          "the earlier rows were packed without their partition '{}'. --overwrite adds it to them.",
          value.key));
    }
    taken.insert(entry.name);
    input.name = entry.name;
    input.split = entry.split;
    if (!input.is_one_pass()) places.inputs[entry.name] = checksum(input.location);
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace shardsmith
