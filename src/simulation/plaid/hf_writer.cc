#include "simulation/plaid/hf_writer.h"

#include <arrow/array/util.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <yaml-cpp/yaml.h>

#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "columns/batch.h"
#include "columns/builders.h"
#include "columns/conform.h"
#include "simulation/tree_schema.h"

namespace shardsmith::plaid {
namespace {

TypePtr element_type(const std::string& dtype) {
  const std::map<std::string, TypePtr> types = {
      {"string", arrow::utf8()}, {"<f4", arrow::float32()}, {"<f8", arrow::float64()},
      {"|i1", arrow::int8()},    {"<i2", arrow::int16()},   {"<i4", arrow::int32()},
      {"<i8", arrow::int64()},   {"|u1", arrow::uint8()},   {"<u2", arrow::uint16()},
      {"<u4", arrow::uint32()},  {"<u8", arrow::uint64()}};
  const auto found = types.find(dtype);
  return found == types.end() ? nullptr : found->second;
}

std::string schema_name(const std::string& dtype) {
  if (dtype == "|S1") return "S1";
  return dtype == "string" ? dtype : dtype_name(dtype);
}

// Every text is quoted, or YAML would take a name such as "1" or "no" for something else.
std::string quoted(const std::string& text) {
  YAML::Emitter out;
  out << YAML::DoubleQuoted << text;
  return out.c_str();
}

// The explicit form of a key, which may be of any length.
std::string yaml_key(const std::string& text) {
  return text.size() < 500 ? quoted(text) + ":" : "? " + quoted(text) + "\n:";
}

std::string schema_entry(const compat::PlaidFeature& feature) {
  if (feature.dtype.empty()) return yaml_key(feature.path) + " {dtype: null}\n";
  return fmt::format("{} {{dtype: {}, ndim: {}}}\n", yaml_key(feature.path),
                     schema_name(feature.dtype), feature.rank);
}

DataPtr lists_of(const Dense& dense, const std::string& path) {
  DataPtr values;
  if (dense.dtype.empty()) {
    BytesColumn strings;
    for (const std::string& text : dense.strings) strings.append(text);
    values = strings.finish();
  } else {
    if (volume(dense.shape) > INT32_MAX) cannot_hold(path, "a sample has over 2^31 values of it");
    values = arrow::ArrayData::Make(element_type(dense.dtype), volume(dense.shape),
                                    {nullptr, dense.bytes}, 0);
  }
  for (size_t axis = dense.shape.size(); axis-- > 0;) {
    ListColumn lists;
    for (int64_t i = volume(std::span(dense.shape).first(axis)); i > 0; --i) {
      lists.append(dense.shape[axis]);
    }
    const TypePtr type = arrow::list(values->type);
    values = lists.finish(type, std::move(values));
  }
  return values;
}

}  // namespace

HfPlan::HfPlan(std::map<std::string, compat::PlaidSurvey> splits) : splits_(std::move(splits)) {
  std::map<std::string, std::string> labels;
  for (const auto& [split, survey] : splits_) {
    for (const auto& [path, label] : survey.labels) {
      if (labels.emplace(path, label).first->second != label) {
        cannot_hold(path,
                    fmt::format("it is {} and {}", printable(labels[path]), printable(label)));
      }
    }
    for (const compat::PlaidFeature& feature : survey.features) {
      // PLAID pads constant strings in a way that it cannot read back.
      const bool has_strings = feature.value && feature.value->strings.size() > 1;
      if (!feature.dtype.empty() && (feature.hash.empty() || has_strings)) {
        columns_.emplace(feature.path, feature);
      }
    }
  }
  // A table needs a column to have rows.
  for (const auto& [split, survey] : splits_) {
    for (const compat::PlaidFeature& feature : survey.features) {
      if (columns_.empty() && feature.dtype == "<i4") columns_.emplace(feature.path, feature);
    }
  }
  for (const auto& [split, survey] : splits_) {
    for (const compat::PlaidFeature& feature : survey.features) {
      if (!feature.dtype.empty() && feature.path.ends_with("_times") &&
          columns_.contains(feature.path.substr(0, feature.path.size() - 6))) {
        columns_.emplace(feature.path, feature);
      }
      const auto column = columns_.find(feature.path);
      if (column == columns_.end() || feature.dtype.empty()) continue;
      const auto wider = wider_dtype(column->second.dtype, feature.dtype);
      if (!wider || feature.rank != column->second.rank) {
        cannot_hold(feature.path, "its type or rank differs between splits");
      }
      column->second.dtype = *wider;
    }
  }

  arrow::FieldVector fields;
  for (const auto& [path, feature] : columns_) {
    TypePtr type = element_type(feature.dtype);
    if (!type || feature.rank > 2) {
      cannot_hold(path, fmt::format("it is {}-D {}, and differs between samples", feature.rank,
                                    dtype_name(feature.dtype)));
    }
    for (int64_t axis = 0; axis < feature.rank; ++axis) type = arrow::list(type);
    fields.push_back(arrow::field(path, type));
  }
  schema_ = arrow::schema(std::move(fields));
}

void HfPlan::add_constants(const std::string& split,
                           std::map<std::string, std::string>& files) const {
  std::string& schema = files["constants/" + split + "/constant_schema.yaml"];
  std::string& data = files["constants/" + split + "/data.mmap"];
  SortedJson layout = SortedJson::object();
  for (const compat::PlaidFeature& feature : splits_.at(split).features) {
    if (columns_.contains(feature.path)) continue;
    schema += schema_entry(feature);
    SortedJson& entry = layout[feature.path];
    if (!feature.value) continue;
    const Dense& value = *feature.value;
    const bool is_text = value.dtype.empty();
    entry = {{"offset", data.size()},
             {"shape", is_text ? Shape{std::ssize(value.strings[0])} : value.shape},
             {"dtype", is_text ? "|S1" : value.dtype}};
    data += is_text ? value.strings[0] : std::string_view(*value.bytes);
  }
  // PLAID wants a constant, and looks at none whose name ends so.
  if (layout.empty()) {
    layout["CGNSLibraryVersion_times"] = nullptr;
    schema = "CGNSLibraryVersion_times: {dtype: null}\n";
  }
  files["constants/" + split + "/layout.json"] = layout.dump(1);
}

std::map<std::string, std::string> HfPlan::files() const {
  std::map<std::string, std::string> files;
  std::set<std::string> labelled;
  const auto add_label = [&](const std::string& path, const std::string& label) {
    if (labelled.insert(path).second) {
      files["cgns_types.yaml"] += yaml_key(path) + " " + quoted(label) + "\n";
    }
  };
  add_label("CGNSLibraryVersion", "CGNSLibraryVersion_t");
  SortedJson names;
  for (const auto& [split, survey] : splits_) {
    names.push_back(split);
    add_constants(split, files);
    files["data/" + split + "/dataset_info.json"] = "{}";
    for (const std::string& path : survey.order) add_label(path, survey.labels.at(path));
    for (const std::string& path : survey.order) {
      if (cgns::depth_of(path) != 1 || path == "CGNSLibraryVersion") continue;
      add_label(path + "/Time", "BaseIterativeData_t");
      add_label(path + "/Time/IterationValues", "DataArray_t");
      add_label(path + "/Time/TimeValues", "DataArray_t");
    }
  }
  files["data/dataset_dict.json"] = SortedJson{{"splits", names}}.dump();
  std::string& schema = files["variable_schema.yaml"];
  for (const auto& [path, feature] : columns_) schema += schema_entry(feature);
  return files;
}

BatchPtr HfPlan::row_of(const FlatSample& sample) const {
  arrow::FieldVector fields;
  std::vector<DataPtr> columns;
  for (const FieldPtr& field : schema_->fields()) {
    const std::string& path = field->name();
    const bool is_times = path.ends_with("_times");
    const FlatPath* const flat = sample.find(path.substr(0, path.size() - (is_times ? 6 : 0)));
    columns.push_back(flat == nullptr || flat->blocks.empty()
                          ? unwrap(arrow::MakeArrayOfNull(field->type(), 1))->data()
                          : lists_of(is_times ? flat->times() : flat->values(), path));
    fields.push_back(field->WithType(columns.back()->type));
  }
  return conform(arrow::RecordBatch::Make(arrow::schema(std::move(fields)), 1, std::move(columns)),
                 schema_);
}

HfTableWriter::HfTableWriter(SchemaPtr schema,
                             std::function<std::string(const std::string&)> path_of)
    : schema_(std::move(schema)), path_of_(std::move(path_of)) {}

void HfTableWriter::write(const arrow::RecordBatch& row) {
  // The size at which `datasets` itself starts another file.
  constexpr int64_t kTableBytes = 500'000'000;
  if (!writer_) {
    names_.push_back(fmt::format("data-{:05}.arrow", names_.size()));
    file_ = std::make_shared<HashedStream>(io::OutputFile(path_of_(names_.back()), io::Sync::kNo));
    writer_ = unwrap(arrow::ipc::MakeStreamWriter(file_, schema_));
  }
  file_->check_written(writer_->WriteRecordBatch(row), names_.back());
  contents_.add_number(static_cast<int64_t>(hash_rows(row)[0]));
  if (file_->size() >= kTableBytes) close();
}

void HfTableWriter::close() {
  if (!writer_) return;
  file_->check_written(std::exchange(writer_, nullptr)->Close(), names_.back());
  file_->finish().file.close();
}

std::string HfTableWriter::finish(const std::string& split) {
  close();
  SortedJson files = SortedJson::array();
  for (const std::string& name : names_) files.push_back({{"filename", name}});
  return SortedJson{{"_data_files", files},
                    {"_fingerprint", contents_.hex().substr(0, 16)},
                    {"_format_columns", nullptr},
                    {"_format_kwargs", SortedJson::object()},
                    {"_format_type", nullptr},
                    {"_output_all_columns", false},
                    {"_split", split}}
      .dump(1);
}

}  // namespace shardsmith::plaid
