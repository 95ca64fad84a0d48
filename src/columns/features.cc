#include "columns/features.h"

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <map>

#include "base/json.h"
#include "columns/builders.h"
#include "columns/widen.h"

namespace shardsmith {
namespace {

constexpr const char* kFeaturesKey = "huggingface";

using Features = std::map<std::string, Json>;
/// From the path of each ClassLabel within a feature to its names.
using Labels = std::map<std::vector<std::string>, Json>;

std::string metadata_value(const arrow::Schema& schema, const char* key) {
  return schema.HasMetadata() ? schema.metadata()->Get(key).ValueOr("") : "";
}

const Json& member_of(const Json& object, const char* key) {
  static const Json absent;
  const auto found = object.find(key);
  return found == object.end() ? absent : *found;
}

Features features_in(std::string_view text, const arrow::Schema& schema) {
  const Json json = parse_json_or_null(text);
  Features features;
  for (const auto& [name, feature] : member_of(member_of(json, "info"), "features").items()) {
    if (schema.GetFieldIndex(name) >= 0) features.emplace(name, feature);
  }
  return features;
}

Features features_of(const arrow::Schema& schema) {
  return features_in(metadata_value(schema, kFeaturesKey), schema);
}

SchemaPtr with_feature_text(const SchemaPtr& schema, const std::string& text) {
  const auto metadata = schema->HasMetadata() ? schema->metadata()->Copy()
                                              : std::make_shared<arrow::KeyValueMetadata>();
  if (!text.empty()) {
    check(metadata->Set(kFeaturesKey, text));
  } else if (metadata->Contains(kFeaturesKey)) {
    check(metadata->Delete(kFeaturesKey));
  }
  return metadata->size() > 0 ? schema->WithMetadata(metadata) : schema->RemoveMetadata();
}

// Keeps the very text of `model` if that says the same, so that no shard is rewritten for it.
SchemaPtr with_features(const SchemaPtr& schema, const Features& features,
                        const arrow::Schema& model) {
  const std::string text = metadata_value(model, kFeaturesKey);
  if (features == features_in(text, *schema)) return with_feature_text(schema, text);
  Json listed = Json::object();
  for (const FieldPtr& field : schema->fields()) {
    const auto feature = features.find(field->name());
    if (feature != features.end()) listed[field->name()] = feature->second;
  }
  return with_feature_text(schema, listed.empty() ? "" : dump({{"info", {{"features", listed}}}}));
}

bool is_kind(const Json& feature, const char* kind) { return member_of(feature, "_type") == kind; }

// Lists, which `datasets` has spelled in several ways, add nothing to a path.
void find_labels(const Json& feature, std::vector<std::string> path, Labels& labels) {
  if (is_kind(feature, "ClassLabel")) {
    if (member_of(feature, "names").is_array()) labels[path] = feature["names"];
  } else if (feature.is_array() && !feature.empty()) {
    find_labels(feature[0], path, labels);
  } else if (member_of(feature, "_type").is_string()) {
    find_labels(member_of(feature, "feature"), path, labels);
  } else if (feature.is_object()) {
    path.emplace_back();
    for (const auto& [name, field] : feature.items()) {
      path.back() = name;
      find_labels(field, path, labels);
    }
  }
}

size_t count_names(const Labels& labels) {
  size_t count = 0;
  for (const auto& [path, names] : labels) count += names.size();
  return count;
}

// One list of names may go on where the other ends. Returns null if neither feature holds.
Json merged_feature(const std::string& column, const Json& earlier, const Json& later) {
  if (earlier == later) return earlier;
  Labels first;
  Labels second;
  find_labels(earlier, {column}, first);
  find_labels(later, {column}, second);
  for (const auto& [path, names] : first) {
    const Json& others = second.contains(path) ? second.at(path) : names;
    for (size_t i = 0; i < std::min(names.size(), others.size()); ++i) {
      if (names[i] == others[i]) continue;
      const auto meaning = [i](const Json& name) {
        return fmt::format("a ClassLabel in which {} means {}", i, dump(name));
      };
      throw TypeConflict(path, meaning(names[i]), meaning(others[i]),
                         "Give both the same label names first, as align_labels_with_mapping does "
                         "in `datasets`.");
    }
  }
  if (is_kind(earlier, "Value")) return is_kind(later, "Value") ? Json() : later;
  return count_names(second) > count_names(first) ? later : earlier;
}

bool suits(const Json& feature, const arrow::DataType& type) {
  if (is_kind(feature, "ClassLabel")) return arrow::is_integer(type.id());
  if (feature.contains("feature") && is_list(type)) {
    return suits(feature["feature"], *type.field(0)->type());
  }
  return arrow::is_nested(type.id());
}

}  // namespace

SchemaPtr with_merged_features(const SchemaPtr& merged, const arrow::Schema& earlier,
                               const arrow::Schema& later) {
  if (metadata_value(earlier, kFeaturesKey) == metadata_value(later, kFeaturesKey)) return merged;
  Features features = features_of(earlier);
  for (const auto& [column, feature] : features_of(later)) {
    const auto [own, is_new] = features.emplace(column, feature);
    if (!is_new) own->second = merged_feature(column, own->second, feature);
    if (own->second.is_null()) features.erase(own);
  }
  return with_features(merged, features, earlier);
}

SchemaPtr with_metadata_of(const SchemaPtr& made, const arrow::Schema& source) {
  if (!source.HasMetadata() || identical(*made, source)) return made;
  Features features;
  for (auto& [name, feature] : features_of(source)) {
    const std::string moved = "input_" + name;
    const bool has_moved = made->GetFieldIndex(moved) >= 0 && source.GetFieldIndex(moved) < 0;
    const FieldPtr field = made->GetFieldByName(has_moved ? moved : name);
    if (field && field->type()->Equals(source.GetFieldByName(name)->type())) {
      features[field->name()] = std::move(feature);
    }
  }
  if (metadata_value(*made, kFeaturesKey) != metadata_value(source, kFeaturesKey)) {
    for (auto& [name, feature] : features_of(*made)) features[name] = std::move(feature);
  }
  const auto metadata =
      made->HasMetadata() ? source.metadata()->Merge(*made->metadata()) : source.metadata();
  return with_features(made->WithMetadata(metadata), features, source);
}

SchemaPtr with_default_features(const SchemaPtr& schema, std::string_view metadata) {
  if (metadata.empty()) return schema;
  Features features = features_of(*schema);
  for (auto& [name, feature] : features_in(metadata, *schema)) {
    const bool has_own = features.contains(name) && !is_kind(features[name], "Value");
    if (!has_own && suits(feature, *schema->GetFieldByName(name)->type())) {
      features[name] = std::move(feature);
    }
  }
  return with_features(schema, features, *schema);
}

SchemaPtr with_features_from(const SchemaPtr& schema, const arrow::Schema& other,
                             const std::vector<std::string>& columns) {
  Features features = features_of(*schema);
  Features others = features_of(other);
  for (const std::string& column : columns) {
    features.erase(column);
    features.insert(others.extract(column));
  }
  return with_features(schema, features, *schema);
}

SchemaPtr with_column_names(const SchemaPtr& schema, const std::vector<std::string>& names) {
  const Features earlier = features_of(*schema);
  Features features;
  arrow::FieldVector fields;
  for (const FieldPtr& field : schema->fields()) {
    const std::string& name = names.at(fields.size());
    if (earlier.contains(field->name())) features[name] = earlier.at(field->name());
    fields.push_back(field->WithName(name));
  }
  return with_features(arrow::schema(std::move(fields), schema->metadata()), features, *schema);
}

std::map<std::string, std::vector<std::string>> class_names_in(const arrow::Schema& schema) {
  std::map<std::string, std::vector<std::string>> columns;
  for (const auto& [column, feature] : features_of(schema)) {
    Labels labels;
    find_labels(feature, {}, labels);
    const auto own = labels.find(std::vector<std::string>());
    TypePtr type = unpacked(schema.GetFieldByName(column)->type());
    while (is_list(*type)) type = type->field(0)->type();
    if (own == labels.end() || !arrow::is_integer(type->id())) continue;
    std::vector<std::string>& names = columns[column];
    for (const Json& name : own->second) {
      names.push_back(name.is_string() ? name.get<std::string>() : dump(name));
    }
  }
  return columns;
}

DataPtr FrameIndex::column(int64_t first, int64_t length) const {
  ValueColumn<int64_t> values;
  for (int64_t row = first; row < first + length; ++row) values.append(at(row));
  return values.finish(arrow::int64());
}

std::optional<FrameIndex> frame_index(const arrow::Schema& schema) {
  const std::string text = metadata_value(schema, "pandas");
  if (text.find(R"("range")") == std::string::npos) return {};
  try {
    const Json range = parse_json_or_null(text).at("index_columns").at(0);
    FrameIndex index{range.at("name"), range.at("start"), range.at("step"), 0};
    const int64_t stop = range.at("stop");
    int64_t span = 0;
    if (index.step == 0 || __builtin_sub_overflow(stop, index.start, &span) || span == INT64_MIN ||
        !schema.GetAllFieldIndices(index.name).empty()) {
      return {};
    }
    index.rows = (span / index.step) + (span % index.step != 0 ? 1 : 0);
    return index;
  } catch (const Json::exception&) {
    // The index has no name, or is a column already.
    return {};
  }
}

}  // namespace shardsmith
