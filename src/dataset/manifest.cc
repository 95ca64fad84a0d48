#include "dataset/manifest.h"

#include <algorithm>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "columns/features.h"
#include "columns/type_names.h"
#include "dataset/manifest_json.h"
#include "formats/arrow_ipc/schema.h"

namespace shardsmith {
namespace {

constexpr const char* kRejectsChecksum = "rejects_checksum";
constexpr const char* kOwnChecksum = "manifest_checksum";

// One line for each member, and for each element of a list.
std::string dump_by_lines(const Json& object) {
  std::string text = "{";
  for (const auto& [key, value] : object.items()) {
    text += fmt::format("{}\n  \"{}\": ", text.size() > 1 ? "," : "", key);
    if (!value.is_array() || value.empty()) {
      text += dump(value);
      continue;
    }
    for (const Json& element : value) {
      text += (&element == &value.front() ? "[\n    " : ",\n    ") + dump(element);
    }
    text += "\n  ]";
  }
  return text + "\n}\n";
}

void require_inside(const std::string& path) {
  const std::string wrapped = "/" + path + "/";
  if (wrapped.find("//") != std::string::npos || wrapped.find("/.") != std::string::npos ||
      path.find('\0') != std::string::npos) {
    fail<DataError>("the path '{}' does not lie within the dataset", printable(path));
  }
}

// A list of pairs, since an object would be slow to fill.
Json as_pairs(const std::map<std::string, std::string>& map) {
  return std::vector(map.begin(), map.end());
}

std::map<std::string, std::string> from_pairs(const Json& pairs) {
  std::map<std::string, std::string> map;
  for (const Json& pair : pairs) map[pair.at(0)] = pair.at(1);
  return map;
}

void validate_sides(const Manifest& manifest, int64_t& bytes) {
  for (int64_t last = 0; const ColumnGroup& group : manifest.added) {
    if (group.number <= std::exchange(last, group.number) || group.number > INT32_MAX)
      throw DataError("its added columns are misnumbered");
  }
  for (const ShardEntry& shard : manifest.shards) {
    const auto is_sound = [&](const SideFile& file) {
      require_inside(file.path);
      return file.filled >= 0 && file.filled <= shard.rows && file.bytes >= 0 &&
             !__builtin_add_overflow(bytes, file.bytes, &bytes);
    };
    if (shard.sides.size() != manifest.added.size() || !std::ranges::all_of(shard.sides, is_sound))
      fail<DataError>("the side files of '{}' are impossible", printable(shard.path));
  }
}

void validate(const Manifest& manifest) {
  if (manifest.revision < 1 || manifest.revision > INT32_MAX || manifest.rejected < 0) {
    throw DataError("its revision or its count of rejects is impossible");
  }
  for (const InputEntry& input : manifest.inputs) {
    for (int64_t end = 0; const Span& span : input.spans) {
      if (span.first < 0 || span.records < 0 ||
          __builtin_add_overflow(span.first, span.records, &end)) {
        fail<DataError>("the entry of '{}' is impossible", printable(input.name));
      }
    }
  }
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t tokens = 0;
  for (const ShardEntry& shard : manifest.shards) {
    require_inside(shard.path);
    if (!is_split_name(shard.split) || shard.rows < 0 || shard.bytes < 0 ||
        __builtin_add_overflow(rows, shard.rows, &rows) ||
        __builtin_add_overflow(bytes, shard.bytes, &bytes) || shard.tokens.value_or(0) < 0 ||
        __builtin_add_overflow(tokens, shard.tokens.value_or(0), &tokens)) {
      fail<DataError>("the entry of '{}' is impossible", printable(shard.path));
    }
  }
  for (const BlobEntry& blob : manifest.blobs) {
    if (blob.checksum.empty() || checksum_of_blob(blob.path) != blob.checksum || blob.bytes < 0 ||
        __builtin_add_overflow(bytes, blob.bytes, &bytes)) {
      fail<DataError>("the entry of '{}' is impossible", printable(blob.path));
    }
  }
  validate_sides(manifest, bytes);
  for (const auto* moves : {&manifest.cleanup.retired, &manifest.cleanup.restored}) {
    for (const auto& [path, sum] : *moves) require_inside(path);
  }
  for (const auto& [path, staged] : manifest.cleanup.staged) {
    require_inside(path);
    require_inside(staged);
  }
  std::ranges::for_each(manifest.cleanup.superseded, require_inside);
  if (compute_dataset_hash(manifest) != manifest.dataset_hash) {
    throw DataError("its schema and shards do not give its dataset_hash");
  }
}

Manifest read_fields(const Json& json, std::vector<ShardEntry> shards) {
  Manifest manifest{.shards = std::move(shards)};
  json.at("revision").get_to(manifest.revision);
  json.at("format").get_to(manifest.format);
  json.at("recipe").get_to(manifest.recipe);
  manifest.options = dump(json.at("options"));
  json.at("schema").get_to(manifest.schema_text);
  for (const Json& group : json.value("added", Json::array())) {
    manifest.added.push_back({group.at("number"), nullptr, group.at("schema")});
  }
  if (json.contains("folded")) json.at("folded").get_to(manifest.folded);
  if (json.contains("deleted")) json.at("deleted").get_to(manifest.deleted);
  if (json.contains("change")) json.at("change").get_to(manifest.change);
  if (json.contains("blobs")) json.at("blobs").get_to(manifest.blobs);
  if (json.contains("trees")) manifest.trees = json.at("trees").dump();
  json.at("dataset_hash").get_to(manifest.dataset_hash);
  for (const Json& input : json.at("inputs")) {
    manifest.inputs.push_back(
        {input.at("name"), input.at("head"), input.at("split"), input.at("spans")});
  }
  json.at("rejected").get_to(manifest.rejected);
  manifest.rejects_checksum = json.value(kRejectsChecksum, "");
  json.at("next_numbers").get_to(manifest.next_numbers);
  if (const auto cleanup = json.find("cleanup"); cleanup != json.end()) {
    manifest.cleanup.staged = from_pairs(cleanup->at("staged"));
    manifest.cleanup.retired = from_pairs(cleanup->value("retired", Json::array()));
    manifest.cleanup.restored = from_pairs(cleanup->value("restored", Json::array()));
    cleanup->at("superseded").get_to(manifest.cleanup.superseded);
    cleanup->at("overwrote").get_to(manifest.cleanup.overwrote);
  }
  validate(manifest);
  manifest.schema = decode_schema(manifest.schema_text);
  for (ColumnGroup& group : manifest.added) group.schema = decode_schema(group.schema_text);
  return manifest;
}

}  // namespace

int64_t Manifest::rows() const {
  int64_t count = 0;
  for (const ShardEntry& shard : shards) count += shard.rows;
  return count;
}

SchemaPtr whole_schema(const Manifest& manifest) {
  SchemaPtr schema = manifest.schema;
  for (const ColumnGroup& group : manifest.added) {
    arrow::FieldVector fields = schema->fields();
    std::ranges::copy(group.schema->fields(), std::back_inserter(fields));
    schema = with_features_from(arrow::schema(std::move(fields), schema->metadata()), *group.schema,
                                group.schema->field_names());
  }
  return schema;
}

std::vector<BlobEntry> files_of(const Manifest& manifest) {
  std::vector<BlobEntry> files;
  for (const ShardEntry& shard : manifest.shards) {
    files.push_back({shard.path, shard.bytes, shard.checksum});
    for (const SideFile& side : shard.sides)
      files.push_back({side.path, side.bytes, side.checksum});
  }
  files.insert(files.end(), manifest.blobs.begin(), manifest.blobs.end());
  return files;
}

Json describe_columns(const arrow::Schema& schema) {
  Json columns = Json::array();
  for (const FieldPtr& field : schema.fields()) {
    columns.push_back({{"name", field->name()}, {"type", type_name(*field->type())}});
  }
  return columns;
}

Json describe_tokenizer(const TokenizerInfo& tokenizer) {
  const auto id = [](std::optional<uint32_t> value) { return value ? Json(*value) : Json(); };
  Json json = {{"kind", tokenizer.kind},
               {"hash", tokenizer.hash},
               {"vocab_size", tokenizer.vocab_size},
               {"bos_id", id(tokenizer.bos_id)},
               {"eos_id", id(tokenizer.eos_id)},
               {"pad_id", id(tokenizer.pad_id)},
               {"unk_id", id(tokenizer.unk_id)}};
  if (!tokenizer.pattern.empty()) json["pattern"] = tokenizer.pattern;
  if (!tokenizer.signature.empty()) json["signature"] = tokenizer.signature;
  return json;
}

std::optional<TokenizerInfo> tokenizer_of(const Manifest& manifest) {
  const int column = find_token_column(*manifest.schema);
  return column >= 0 ? tokenizer_of(*manifest.schema->field(column)) : std::nullopt;
}

std::string compute_dataset_hash(const Manifest& manifest) {
  Hasher hasher;
  hasher.add(manifest.schema_text + "\n");
  for (const ShardEntry& shard : manifest.shards) {
    hasher.add(fmt::format("{} {} {}\n", shard.split, shard.rows, shard.checksum));
  }
  for (const BlobEntry& blob : manifest.blobs) hasher.add(blob.checksum + "\n");
  for (const ColumnGroup& group : manifest.added) hasher.add(group.schema_text + "\n");
  for (const ShardEntry& shard : manifest.shards) {
    for (const SideFile& side : shard.sides) hasher.add(side.checksum + "\n");
  }
  return hasher.hex();
}

std::string to_json(const Manifest& manifest, WithCleanup with_cleanup) {
  Json inputs = Json::array();
  for (const InputEntry& input : manifest.inputs) {
    int64_t records = 0;
    for (const Span& span : input.spans) records += span.records;
    inputs.push_back({{"name", input.name},
                      {"records", records},
                      {"head", input.head},
                      {"split", input.split},
                      {"spans", input.spans}});
  }
  Json json = {{"format_version", manifest.format_version()},
               {"format", manifest.format},
               {"revision", manifest.revision},
               {"dataset_hash", manifest.dataset_hash},
               {"rows", manifest.rows()},
               {"rejected", manifest.rejected},
               {kRejectsChecksum, manifest.rejects_checksum},
               {"columns", describe_columns(*manifest.schema)},
               {"schema", manifest.schema_text},
               {"shards", manifest.shards},
               {"next_numbers", manifest.next_numbers},
               {"recipe", manifest.recipe},
               {"options", Json::parse(manifest.options)},
               {"inputs", std::move(inputs)}};
  if (const auto tokenizer = tokenizer_of(manifest))
    json["tokenizer"] = describe_tokenizer(*tokenizer);
  if (!manifest.blobs.empty()) json["blobs"] = manifest.blobs;
  if (!manifest.trees.empty()) json["trees"] = Json::parse(manifest.trees);
  for (const ColumnGroup& group : manifest.added) {
    json["added"].push_back({{"number", group.number},
                             {"columns", describe_columns(*group.schema)},
                             {"schema", group.schema_text}});
  }
  if (!manifest.folded.empty()) json["folded"] = manifest.folded;
  if (!manifest.deleted.empty()) json["deleted"] = manifest.deleted;
  if (with_cleanup == WithCleanup::kYes) {
    const Cleanup& cleanup = manifest.cleanup;
    json["cleanup"] = {{"staged", as_pairs(cleanup.staged)},
                       {"superseded", cleanup.superseded},
                       {"overwrote", cleanup.overwrote}};
    if (!cleanup.retired.empty()) json["cleanup"]["retired"] = as_pairs(cleanup.retired);
    if (!cleanup.restored.empty()) json["cleanup"]["restored"] = as_pairs(cleanup.restored);
    json["change"] = manifest.change;
  }
  json[kOwnChecksum] = checksum(dump(json));
  return dump_by_lines(json);
}

bool has_its_checksum(std::string_view json) {
  Json parsed = Json::parse(json);
  const auto own = parsed.find(kOwnChecksum);
  // The two came together, so that damage to one's name does not hide it.
  if (own == parsed.end()) return !parsed.contains(kRejectsChecksum);
  const Json stated = std::move(*own);
  parsed.erase(own);
  return stated == checksum(dump(parsed));
}

Manifest parse_manifest(std::string_view json, const std::string& path) {
  const auto unless_damaged = [&](const auto& read) {
    try {
      return read();
    } catch (const Json::exception& error) {
      fail<DataError>("{} is damaged: {}", path, error.what());
    } catch (const DataError& error) {
      fail<DataError>("{} is damaged: {}", path, error.what());
    }
  };
  // Shards are taken out as they are parsed, since a tree of a great many would be large.
  std::vector<ShardEntry> shards;
  bool in_shards = false;
  const auto take_shard = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth == 1 && event == Json::parse_event_t::key) in_shards = value == "shards";
    if (depth != 2 || event != Json::parse_event_t::object_end || !in_shards) return true;
    try {
      shards.push_back(value.get<ShardEntry>());
    } catch (const Json::exception&) {
      shards.emplace_back();  // Refused below, unless the format is a newer one.
    }
    return false;
  };
  const Json parsed = unless_damaged([&] {
    check_json_depth(json);
    Json document = Json::parse(json, take_shard, false);
    if (document.is_discarded()) throw DataError("it is not JSON");
    return document;
  });
  const auto version = parsed.find("format_version");
  if (version == parsed.end() || !version->is_number_integer()) {
    fail<DataError>("{} is not a shardsmith manifest: it has no format_version", path);
  }
  if (*version > kNewestFormatVersion) {
    fail<DataError>(
        "{} has format version {}, which is newer than this shardsmith reads ({}). Upgrade "
        "shardsmith.",
        path, dump(*version), kNewestFormatVersion);
  }
  return unless_damaged([&] { return read_fields(parsed, std::move(shards)); });
}

std::vector<std::string> split_names(const std::vector<ShardEntry>& shards) {
  std::set<std::string> present;
  for (const ShardEntry& shard : shards) present.insert(shard.split);
  std::vector<std::string> names;
  for (const char* usual : {"train", "validation", "test"}) {
    if (present.erase(usual) > 0) names.emplace_back(usual);
  }
  names.insert(names.end(), present.begin(), present.end());
  return names;
}

bool is_split_name(std::string_view name) {
  const auto is_word = [](char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  return !name.empty() && name.size() <= 200 && ascii_lower(name) != "all" &&
         std::ranges::all_of(name, is_word);
}

}  // namespace shardsmith
