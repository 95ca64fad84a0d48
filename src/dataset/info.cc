#include "dataset/info.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "columns/features.h"
#include "columns/tokens.h"
#include "columns/type_names.h"
#include "dataset/foreign_files.h"
#include "dataset/manifest_json.h"
#include "dataset/plan_status.h"
#include "shardsmith/array.h"
#include "simulation/tree_schema.h"

namespace shardsmith {
namespace {

std::string counts_text(const SplitInfo& counts) {
  return fmt::format("{}{} in {}, {}", format_count(counts.rows, "row"),
                     counts.tokens ? " and " + format_count(*counts.tokens, "token") : "",
                     format_count(counts.shards, "shard"), format_size(counts.bytes));
}

Json counts_json(const SplitInfo& counts) {
  Json json = {{"rows", counts.rows}, {"shards", counts.shards}, {"bytes", counts.bytes}};
  if (counts.tokens) json["tokens"] = *counts.tokens;
  return json;
}

std::string section(std::string_view title,
                    const std::vector<std::pair<std::string, std::string>>& lines) {
  size_t width = 0;
  for (const auto& line : lines) width = std::max(width, line.first.size());
  std::string text = fmt::format("\n{}\n", title);
  for (const auto& [name, value] : lines) text += fmt::format("  {:<{}}  {}\n", name, width, value);
  return text;
}

std::string classes_text(const std::vector<std::string>& names) {
  constexpr size_t kMostShown = 5;
  std::string text = format_count(std::ssize(names)) + (names.size() == 1 ? " class" : " classes");
  for (size_t i = 0; i < std::min(names.size(), kMostShown); ++i) {
    text += (i == 0 ? ": " : ", ") + printable(names[i], 30);
  }
  return names.size() > kMostShown ? text + ", ..." : text;
}

}  // namespace

void count_shards(const std::vector<ShardEntry>& shards, DatasetInfo& result) {
  for (const ShardEntry& shard : shards) {
    for (SplitInfo* counts : {&result.total, &result.splits[shard.split]}) {
      counts->rows += shard.rows;
      counts->shards += 1;
      counts->bytes += shard.bytes;
      for (const SideFile& side : shard.sides) counts->bytes += side.bytes;
      if (shard.tokens) counts->tokens = counts->tokens.value_or(0) + shard.tokens.value_or(0);
    }
  }
}

std::string column_type_name(const arrow::Field& field) {
  if (refers_to_blobs(field)) return holds_arrays(field) ? "array" : "sample";
  return printable(type_name(*field.type()));
}

DatasetInfo describe(const DatasetFolder& folder, const Manifest& manifest) {
  DatasetInfo result{.path = folder.name(),
                     .format_version = manifest.format_version(),
                     .format = manifest.format,
                     .recipe = manifest.recipe,
                     .dataset_hash = manifest.dataset_hash,
                     .schema = whole_schema(manifest),
                     .rejected = manifest.rejected,
                     .unfinished_pack = io::is_seen(folder.work_folder(manifest.revision)) ||
                                        io::is_seen(folder.work_folder(manifest.revision + 1)),
                     .tokenizer = tokenizer_of(manifest)};
  result.revision = manifest.revision;
  for (const ColumnGroup& group : manifest.added)
    std::ranges::copy(group.schema->field_names(), std::back_inserter(result.added_columns));
  count_shards(manifest.shards, result);
  // An earlier release counted only what a tokenizer had made.
  const auto is_counted = [](const ShardEntry& shard) { return shard.tokens.has_value(); };
  if (find_token_column(*manifest.schema) < 0 &&
      !std::ranges::all_of(manifest.shards, is_counted)) {
    result.total.tokens.reset();
    for (auto& [name, split] : result.splits) split.tokens.reset();
  }
  result.blobs = std::ssize(manifest.blobs);
  if (!manifest.trees.empty()) result.trees = TreeSchema::parse(manifest.trees).describe();
  for (const BlobEntry& blob : manifest.blobs) result.blob_bytes += blob.bytes;
  return result;
}

DatasetInfo info(const std::string& path) { return info({&path, 1}); }

DatasetInfo info(std::span<const std::string> paths) { return info(paths, std::nullopt); }

DatasetInfo info(std::span<const std::string> paths, const std::optional<std::string>& config) {
  if (!is_one_dataset(paths, config)) return describe_files(paths, config);
  const DatasetFolder folder(paths[0]);
  const std::optional<Manifest> manifest = folder.find_manifest();
  std::optional<PlanStatus> plan =
      plan_status(folder.work_folder(manifest ? manifest->revision + 1 : 1));
  DatasetInfo result{.path = folder.name(), .schema = arrow::schema({})};
  if (manifest || !plan) result = describe(folder, manifest ? *manifest : folder.manifest());
  result.plan = std::move(plan);
  return result;
}

std::string DatasetInfo::to_text() const {
  const std::string planned =
      plan ? "a planned pack, of which " + shardsmith::to_text(*plan) + "\n" : "";
  if (plan && format.empty()) return path + ": " + planned;
  std::string text =
      fmt::format("{}: {}\n  {} shards", path, counts_text(total), printable(format));
  text += recipe.empty()
              ? "\n"
              : fmt::format(", packed as {}\n  dataset_hash {}\n", printable(recipe), dataset_hash);
  if (revision > 1) text += fmt::format("  revision {}\n", revision);
  if (plan) text += "  and " + planned;
  if (blobs > 0)
    text += fmt::format("  {}, {}\n", format_count(blobs, "blob"), format_size(blob_bytes));
  if (tokenizer) {
    text += fmt::format("  tokenizer {} ({}, {})\n", printable(identity_of(*tokenizer)),
                        printable(tokenizer->kind), format_count(tokenizer->vocab_size, "id"));
  }
  if (configs.size() > 1) {
    text += fmt::format("  config '{}', of {}\n", printable(config), quoted_list(configs));
  }
  for (const std::string& warning : warnings) text += fmt::format("  {}\n", warning);
  for (const std::string& remark : slow) text += fmt::format("  {}\n", remark);
  if (rejected > 0) {
    text += fmt::format("  {} rejected; see {}\n", format_count(rejected, "row"), kRejectsFile);
  }
  if (unfinished_pack) {
    text += "  A pack or an edit has begun here and not finished. Its command will finish it.\n";
  }
  std::vector<std::pair<std::string, std::string>> lines;
  lines.reserve(splits.size());
  for (const auto& [name, counts] : splits)
    lines.emplace_back(printable(name), counts_text(counts));
  text += section("Splits", lines);
  lines.clear();
  const auto classes = class_names_in(*schema);
  for (const FieldPtr& field : schema->fields()) {
    lines.emplace_back(printable(field->name()), column_type_name(*field));
    if (std::ranges::count(added_columns, field->name()) > 0) lines.back().second += ", added";
    const auto names = classes.find(field->name());
    if (names != classes.end()) lines.back().second += ", " + classes_text(names->second);
  }
  return text + section("Columns", lines) + (trees ? shardsmith::to_text(*trees) : "");
}

std::string DatasetInfo::to_json() const {
  Json json = {{"path", path},
               {"format_version", format_version},
               {"format", format},
               {"recipe", recipe},
               {"dataset_hash", dataset_hash}};
  json.update(counts_json(total));
  json["rejected"] = rejected;
  json["splits"] = Json::object();
  for (const auto& [name, counts] : splits) json["splits"][name] = counts_json(counts);
  json["columns"] = describe_columns(*schema);
  for (const auto& [column, names] : class_names_in(*schema))
    json["classes"][column] = names.size();
  json["unfinished_pack"] = unfinished_pack;
  json["slow"] = slow;
  if (revision > 0) json["revision"] = revision;
  if (!added_columns.empty()) json["added_columns"] = added_columns;
  if (!configs.empty()) json.update({{"config", config}, {"configs", configs}});
  if (!warnings.empty()) json["warnings"] = warnings;
  if (blobs > 0) json.update({{"blobs", blobs}, {"blob_bytes", blob_bytes}});
  if (plan) json.update({{"tasks", plan->tasks}, {"tasks_left", plan->left}});
  if (trees) json["trees"] = Json::parse(shardsmith::to_json(*trees));
  if (tokenizer) json["tokenizer"] = describe_tokenizer(*tokenizer);
  return dump(json) + "\n";
}

}  // namespace shardsmith
