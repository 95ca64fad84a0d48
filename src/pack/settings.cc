#include "pack/settings.h"

#include <algorithm>
#include <array>
#include <set>

#include "array/layout.h"
#include "base/text.h"
#include "columns/type_names.h"
#include "dataset/manifest_json.h"
#include "io/reader.h"
#include "tokenizer/engine.h"

namespace shardsmith {
namespace {

template <typename S, typename Visit>
void for_each_setting(S& settings, Visit visit) {
  visit("format", settings.format);
  visit("shard_rows", settings.shard_rows);
  visit("shard_size", settings.shard_size);
  visit("split", settings.split);
  visit("validation", settings.validation);
  visit("test", settings.test);
  visit("id_column", settings.id_column);
  visit("encoding", settings.encoding);
  visit("delimiter", settings.delimiter);
  visit("column_type", settings.column_type);
  visit("image_column", settings.image_column);
  visit("hf_images", settings.hf_images);
  visit("samples", settings.samples);
  if (settings.samples) {
    visit("sample_column", settings.sample_column);
    visit("sample_per", settings.sample_per);
    visit("float32", settings.float32);
  }
  visit("arrays", settings.arrays);
  if (settings.arrays) {
    visit("array_column", settings.array_column);
    visit("name", settings.name);
    visit("chunks", settings.chunks);
    visit("blocks", settings.blocks);
    visit("patch", settings.patch);
    visit("codec", settings.codec);
    visit("level", settings.level);
    visit("filters", settings.filters);
  }
  visit("tokenizer", settings.tokenizer);
  if (settings.tokenizer.empty()) return;
  visit("text_column", settings.text_column);
  visit("bos", settings.bos);
  visit("eos", settings.eos);
  visit("bos_token", settings.bos_token);
  visit("eos_token", settings.eos_token);
  visit("parse_special", settings.parse_special);
  visit("drop_text", settings.drop_text);
  visit("lines", settings.lines);
}

Json json_of(const Settings& settings) {
  Json json;
  for_each_setting(settings, [&](const char* name, const auto& value) { json[name] = value; });
  if (settings.tokenizer.empty()) json.erase("tokenizer");
  if (!settings.arrays) json.erase("arrays");
  if (!settings.samples) json.erase("samples");
  return json;
}

void check_splits(const Settings& settings, const PackOptions& options) {
  if (!(settings.validation >= 0 && settings.test >= 0 &&
        settings.validation + settings.test <= 1)) {
    throw UsageError("--validation and --test are shares from 0 to 1, and together at most 1");
  }
  if (!options.split) return;
  if (!is_split_name(*options.split)) {
    fail<UsageError>(
        "--split: '{}' is not a name of letters, digits and underscores, other than 'all'",
        printable(*options.split));
  }
  if (options.validation.value_or(0) > 0 || options.test.value_or(0) > 0) {
    throw UsageError("--split puts every row in one split, so it excludes --validation and --test");
  }
}

void check(const Settings& settings, RecipeKind recipe, const PackOptions& options) {
  if (options.append && options.overwrite) {
    throw UsageError("--append and --overwrite exclude each other");
  }
  if (!is_one_of(settings.format, {"arrow", "parquet"})) {
    fail<UsageError>("--format: shards cannot be written as '{}'. Use arrow or parquet.{}",
                     printable(settings.format),
                     did_you_mean(settings.format, {"arrow", "parquet"}));
  }
  if (settings.shard_rows < 1) throw UsageError("--shard-rows must be at least 1");
  if (settings.shard_size < 1) throw UsageError("--shard-size must be at least 1");
  if (settings.delimiter.size() > 1 ||
      settings.delimiter.find_first_of("\"\r\n") != std::string::npos) {
    fail<UsageError>("--delimiter: '{}' is not one ASCII character, or 'tab'",
                     printable(settings.delimiter));
  }
  if (!settings.encoding.empty()) io::check_encoding(settings.encoding);
  if (!is_of_images(recipe) && (options.image_column || options.hf_images)) {
    throw UsageError("--image-column and --hf-images are for packing images");
  }
  if (!is_of_images(recipe) && !settings.arrays && !settings.samples && options.root) {
    throw UsageError("--root is for packing images, arrays or samples");
  }
  if (!settings.arrays &&
      (!options.array_column.empty() || options.name || options.layout != ArrayLayout())) {
    throw UsageError("--array-column, --name and a layout are for packing arrays");
  }
  if (recipe != RecipeKind::kText && (options.tokenizer || options.text_column || options.bos ||
                                      options.eos || options.drop_text || options.lines)) {
    throw UsageError(
        "--tokenizer, --text-column, --bos, --eos, --drop-text and --lines are for packing text");
  }
  check_splits(settings, options);
}

void take_text_options(Settings& settings, const PackOptions& options) {
  if (!options.tokenizer) throw UsageError("packing text needs a tokenizer");
  const TokenizerInfo& info = options.tokenizer->info();
  settings.tokenizer = identity_of(info);
  settings.text_column = options.text_column.value_or(settings.text_column);
  settings.bos = settings.bos || options.bos;
  settings.eos = settings.eos || options.eos;
  options.tokenizer->engine().check({settings.bos, settings.eos});
  settings.bos_token = settings.bos ? int64_t{info.bos_id.value_or(0)} : -1;
  settings.eos_token = settings.eos ? int64_t{info.eos_id.value_or(0)} : -1;
  settings.parse_special = info.parse_special;
  settings.drop_text = settings.drop_text || options.drop_text;
  settings.lines = settings.lines || options.lines;
}

void take_sample_options(Settings& settings, const PackOptions& options) {
  if (!settings.samples && (options.sample_column || options.sample_per || options.float32)) {
    throw UsageError("--sample-column, --sample-per and --float32 are options of `pack cgns`");
  }
  settings.sample_column = options.sample_column.value_or(settings.sample_column);
  settings.sample_per = options.sample_per.value_or(settings.sample_per);
  settings.float32 |= options.float32;
  if (!is_one_of(settings.sample_per, {"", "file", "folder"})) {
    fail<UsageError>("--sample-per must be file or folder, not '{}'",
                     printable(settings.sample_per));
  }
}

void take_array_options(Settings& settings, const PackOptions& options) {
  const ArrayLayout& layout = options.layout;
  check_layout(layout);
  if (!options.array_column.empty()) settings.array_column = options.array_column;
  std::set<std::string> seen;
  for (const std::string& column : settings.array_column) {
    if (!seen.insert(name_key(column)).second || name_key(column) == "id") {
      fail<UsageError>("--array-column: '{}' is named twice, or is the id", printable(column));
    }
  }
  settings.name = options.name.value_or(settings.name);
  settings.chunks = layout.chunks.value_or(settings.chunks);
  settings.blocks = layout.blocks.value_or(settings.blocks);
  settings.patch = layout.patch.value_or(settings.patch);
  settings.codec = layout.codec.value_or(settings.codec);
  settings.level = layout.level.value_or(settings.level);
  if (layout.filters)
    settings.filters = layout.filters->empty() ? std::vector<std::string>{"none"} : *layout.filters;
}

}  // namespace

ArrayLayout Settings::layout() const {
  const auto if_set = [](const auto& value) {
    return value.empty() ? std::nullopt : std::optional(value);
  };
  return {if_set(chunks),
          if_set(blocks),
          if_set(patch),
          if_set(codec),
          level < 0 ? std::nullopt : std::optional(level),
          if_set(filters)};
}

std::string recipe_name(RecipeKind recipe) {
  return std::array{
      "table", "images", "csv2arrow", "text", "arrays", "cgns"}[static_cast<size_t>(recipe)];
}

TypePtr Settings::declared_type(std::string_view column) const {
  auto found = column_type.find(std::string(column));
  if (found == column_type.end()) {
    found = std::ranges::find_if(
        column_type, [&](const auto& entry) { return name_key(entry.first) == name_key(column); });
  }
  return found == column_type.end() ? nullptr : parse_type(found->second);
}

Settings default_settings(RecipeKind recipe) {
  Settings settings;
  if (is_of_images(recipe)) settings.shard_rows = 5000;
  if (recipe == RecipeKind::kCgns) settings.shard_rows = 1000;
  settings.arrays = recipe == RecipeKind::kArrays;
  settings.samples = recipe == RecipeKind::kCgns;
  if (recipe == RecipeKind::kText) {
    settings.format = "parquet";
    settings.validation = 0.01;
    settings.test = 0.001;
  }
  // There a shard's number stands for its rows, so its size must not cut it.
  if (recipe == RecipeKind::kCsv2Arrow) settings.shard_size = 1'000'000'000'000'000;
  return settings;
}

Settings with_options(Settings settings, RecipeKind recipe, const PackOptions& options) {
  const auto take = [](auto& setting, const auto& option) { setting = option.value_or(setting); };
  take(settings.format, options.format);
  take(settings.shard_rows, options.shard_rows);
  take(settings.shard_size, options.shard_size);
  take(settings.validation, options.validation);
  take(settings.test, options.test);
  take(settings.id_column, options.id_column);
  take(settings.encoding, options.encoding);
  take(settings.delimiter, options.delimiter);
  take(settings.image_column, options.image_column);
  settings.split = options.split.value_or("");
  settings.hf_images = settings.hf_images || options.hf_images;
  if (is_one_of(settings.delimiter, {"tab", "\\t"})) settings.delimiter = "\t";
  for (const auto& [column, type] : options.column_type) {
    settings.column_type[column] = type_name(*parse_type(type));
  }
  if (recipe == RecipeKind::kText) take_text_options(settings, options);
  if (recipe == RecipeKind::kArrays) take_array_options(settings, options);
  take_sample_options(settings, options);
  check(settings, recipe, options);
  return settings;
}

Settings with_fixed_settings(Settings kept, const Settings& wanted) {
  const auto fixed = [](auto& s) {
    return std::tie(s.format, s.hf_images, s.tokenizer, s.bos, s.eos, s.bos_token, s.eos_token,
                    s.parse_special, s.drop_text, s.array_column, s.float32);
  };
  fixed(kept) = fixed(wanted);
  return kept;
}

std::string to_json(const Settings& settings) { return dump(json_of(settings)); }

Settings parse_settings(const std::string& json) {
  Settings settings;
  try {
    const Json parsed = Json::parse(json);
    for_each_setting(settings,
                     [&](const char* name, auto& value) { value = parsed.value(name, value); });
  } catch (const Json::exception& error) {
    fail<DataError>("the recorded options are damaged: {}", error.what());
  }
  return settings;
}

std::string differing_flags(const Settings& first, const Settings& second) {
  const Json other = json_of(second);
  std::string flags;
  for_each_setting(first, [&](const char* name, const auto& value) {
    if (other.value(name, Json(value)) != Json(value)) {
      flags += fmt::format("{}--{}", flags.empty() ? "" : ", ", name);
    }
  });
  std::ranges::replace(flags, '_', '-');
  return flags;
}

std::string column_type_advice(std::string_view column) {
  return fmt::format("To keep its values as text, pass --column-type {}",
                     shell_quoted(fmt::format("{}=string", column)));
}

}  // namespace shardsmith
