#include "pack/settings.h"

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "columns/type_names.h"
#include "io/reader.h"
#include "pack/asked_columns.h"
#include "pack/expand_json.h"
#include "pack/file_columns.h"
#include "pack/kind.h"

namespace shardsmith {
namespace {

template <typename T>
constexpr bool kIsOptional = requires(T value) { value.has_value(); };

// The manifest writes an option that is unset as its type's empty value, or as -1.
template <typename T>
T unset_value() {
  if constexpr (std::is_same_v<T, int>) return -1;
  return T();
}

Json value_of(const PackOption& option, PackArguments& arguments, bool has_nulls) {
  const auto convert = [&]<typename T>(T* value) -> Json {
    if constexpr (kIsOptional<T>) {
      if (!*value && has_nulls) return {};
      return value->value_or(unset_value<typename T::value_type>());
    } else {
      return *value;
    }
  };
  return std::visit(convert, option.member(arguments));
}

void set_value(const PackOption& option, PackArguments& arguments, const Json& json) {
  const auto convert = [&]<typename T>(T* value) {
    if constexpr (kIsOptional<T>) {
      *value = json.is_null() ? T() : json.get<typename T::value_type>();
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      // The manifest has one image or text column as a string, and none as an empty one.
      *value = json.is_string() ? T{json.get<std::string>()} : json.get<T>();
      if (json == Json("")) value->clear();
    } else {
      json.get_to(*value);
    }
  };
  std::visit(convert, option.member(arguments));
}

bool is_set(const PackOption& option, PackArguments& arguments) {
  return std::visit([]<typename T>(T* value) { return *value != T(); }, option.member(arguments));
}

// The table of options knows the image columns only as one list, and so the text columns.
PackArguments arguments_of(const PackOptions& options) {
  PackArguments arguments{options};
  if (options.image_column) {
    arguments.image_columns.insert(arguments.image_columns.begin(), *options.image_column);
  }
  arguments.image_column.reset();
  if (auto first = std::exchange(arguments.text_column, std::nullopt))
    arguments.text_columns.insert(arguments.text_columns.begin(), std::move(*first));
  return arguments;
}

void check_settings(const Settings& settings, const PackOptions& given) {
  if (given.append && given.overwrite) {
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
  if (!(settings.validation >= 0 && settings.test >= 0 &&
        settings.validation + settings.test <= 1)) {
    throw UsageError("--validation and --test are shares from 0 to 1, and together at most 1");
  }
  check_file_columns(settings);
  check_expanded_columns(settings);
  if (!given.split) return;
  if (!is_split_name(settings.split)) {
    fail<UsageError>(
        "--split: '{}' is not a name of letters, digits and underscores, other than 'all'",
        printable(settings.split));
  }
  if (given.validation.value_or(0) > 0 || given.test.value_or(0) > 0) {
    throw UsageError("--split puts every row in one split, so it excludes --validation and --test");
  }
}

}  // namespace

bool PackOption::is_for(std::string_view kind) const {
  return kinds.empty() ||
         fmt::format(" {} ", kinds).find(fmt::format(" {} ", kind)) != std::string::npos;
}

std::string PackOption::flag() const {
  std::string text = fmt::format("--{}", name);
  std::ranges::replace(text, '_', '-');
  return text;
}

std::map<std::string, std::string> parse_column_types(const std::vector<std::string>& pairs) {
  std::map<std::string, std::string> types;
  for (const std::string& pair : pairs) {
    // A name may hold "=", and so may the brackets of a timestamp's type.
    const size_t equals =
        pair.rfind('=', pair.ends_with(']') ? pair.rfind('[') : std::string::npos);
    if (equals == std::string::npos)
      throw UsageError("--column-type takes NAME=TYPE, as in zip=string");
    types[pair.substr(0, equals)] = pair.substr(equals + 1);
  }
  return types;
}

TypePtr Settings::declared_type(std::string_view column) const {
  const auto& types = options.column_type;
  auto found = types.find(std::string(column));
  if (found == types.end()) {
    found = std::ranges::find_if(
        types, [&](const auto& entry) { return name_key(entry.first) == name_key(column); });
  }
  return found == types.end() ? nullptr : parse_type(found->second);
}

Settings make_settings(const Kind& kind, const PackOptions& given, const PackOptions& base) {
  PackArguments all = arguments_of(given);
  PackArguments earlier{base};
  earlier.split.reset();
  for (auto& [column, type] : all.column_type) type = type_name(*parse_type(type));
  all.column_type.insert(base.column_type.begin(), base.column_type.end());
  for (const PackOption& option : pack_options()) {
    if (is_set(option, all) && !option.is_for(kind.summary.name)) {
      fail<UsageError>("{} is not an option of `pack {}`. It is for: {}", option.flag(),
                       kind.summary.name, option.kinds);
    }
    if (option.scope < PackOption::kRecorded) continue;
    if (!is_set(option, all)) set_value(option, all, value_of(option, earlier, true));
    if (const Json now = value_of(option, all, true); now == Json("") || now == Json::array({""})) {
      std::visit([]<typename T>(T* value) { *value = T(); }, option.member(all));
    }
  }
  if (is_one_of(all.delimiter.value_or(""), {"tab", "\\t"})) all.delimiter = "\t";
  if (all.root) all.root = io::canonical(*all.root);
  kind.complete(all);

  Json recorded;
  for (const PackOption& option : pack_options()) {
    if (option.scope < PackOption::kRecorded) continue;
    if (option.is_recorded_if_set && !is_set(option, all)) continue;
    kind.record(option, value_of(option, all, false), all, recorded);
  }
  Settings settings{&kind,
                    all,
                    dump(recorded),
                    recorded["format"],
                    recorded["shard_rows"],
                    recorded["shard_size"],
                    recorded["split"],
                    recorded["validation"],
                    recorded["test"],
                    recorded["id_column"],
                    recorded["encoding"],
                    recorded["delimiter"],
                    all.image_columns.empty() ? "" : without_mark(all.image_columns[0])};
  check_settings(settings, given);
  return settings;
}

PackOptions recorded_options(const std::string& recorded) {
  PackArguments arguments;
  PackArguments unset;
  try {
    const Json json = Json::parse(recorded);
    for (const PackOption& option : pack_options()) {
      const Json empty = value_of(option, unset, false);
      const Json value = json.value(option.name, empty);
      // A kind may record what an option stands for, such as a token's id, in its place.
      const bool is_own = !empty.is_string() || value.is_string();
      if (option.scope >= PackOption::kRecorded && value != empty && is_own)
        set_value(option, arguments, value);
    }
  } catch (const Json::exception& error) {
    fail<DataError>("the recorded options are damaged: {}", error.what());
  }
  return arguments;
}

std::string differing_flags(const std::string& first, const std::string& second,
                            PackOption::Scope scope) {
  const Json a = Json::parse(first);
  const Json b = Json::parse(second);
  std::string flags;
  for (const PackOption& option : pack_options()) {
    const Json own = a.value(option.name, Json());
    const Json other = b.value(option.name, Json());
    // A switch that was not recorded was off.
    const bool is_stated = option.is_recorded_if_set || own == true || other == true ||
                           (!own.is_null() && !other.is_null());
    if (option.scope < scope || !is_stated || own == other) continue;
    flags += (flags.empty() ? "" : ", ") + option.flag();
  }
  return flags;
}

std::string pack_for_workers(const PackOptions& options) {
  PackArguments arguments = arguments_of(options);
  if (options.tokenizer)
    arguments.tokenizer_file = options.tokenizer->origin().value_or(Tokenizer::Origin());
  Json json = {{"has_tokenizer", options.tokenizer.has_value()},
               {"tokenizer_config", options.tokenizer_config},
               {"tokenizer_json", options.tokenizer_json}};
  for (const PackOption& option : pack_options()) {
    if (option.scope >= PackOption::kPack) json[option.name] = value_of(option, arguments, true);
  }
  std::string bytes;
  Json::to_msgpack(json, bytes);
  return bytes;
}

PackOptions unpack_for_workers(const std::string& bytes,
                               const std::optional<Tokenizer>& tokenizer) {
  PackArguments arguments;
  const Json json = Json::from_msgpack(bytes);
  for (const PackOption& option : pack_options()) {
    if (option.scope >= PackOption::kPack)
      set_value(option, arguments, json.value(option.name, Json()));
  }
  arguments.tokenizer_config = json.value("tokenizer_config", "");
  arguments.tokenizer_json = json.value("tokenizer_json", "");
  arguments.tokenizer = tokenizer;
  PackOptions options = arguments.with_tokenizer();
  if (options.tokenizer || json.at("has_tokenizer") == false) return options;
  throw UsageError(
      "the plan's tokenizer is no file, so give it again: run(..., tokenizer=) in Python");
}

std::string column_type_advice(std::string_view column) {
  return fmt::format("To keep its values as text, pass --column-type {}",
                     shell_quoted(fmt::format("{}=string", column)));
}

}  // namespace shardsmith
