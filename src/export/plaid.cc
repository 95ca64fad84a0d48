// The first pass compares hashes to find the constants, and the second writes the rest.

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "base/warnings.h"
#include "columns/cells.h"
#include "export/sample_export.h"
#include "shardsmith/detail/plaid_survey.h"
#include "simulation/plaid/hf_writer.h"
#include "simulation/plaid/metadata.h"
#include "simulation/sample_state.h"

namespace shardsmith {
namespace {

// Whether a column's value is the node's, as in the columns that a pack makes of globals.
bool repeats_node(const cgns::LazyValue& value, const plaid::FlatPath& node) {
  if (node.blocks.empty()) return false;
  return std::ranges::all_of(node.blocks, [&](const cgns::LazyValue& own) {
    if (own.dtype == value.dtype) return own.load()->Equals(*value.load());
    const auto is_same = [&](double a, double b) {
      return a == b || (std::isnan(a) && std::isnan(b)) ||
             (own.dtype == "<f4" && a == static_cast<float>(b));
    };
    const std::vector<double> numbers = cgns::numbers_of(own);
    return !numbers.empty() && std::ranges::equal(numbers, cgns::numbers_of(value), is_same);
  });
}

// PLAID keeps a run's parameters in a base called Global, at the first time.
void add_globals(const arrow::RecordBatch& others, double time, plaid::FlatSample& flat,
                 Warnings& warnings) {
  for (int i = 0; i < others.num_columns(); ++i) {
    const std::string& name = others.column_name(i);
    if (name == "id") continue;
    cgns::LazyValue value;
    try {
      const std::optional<plaid::Dense> dense = plaid::dense_at(*others.column_data()[i], 0);
      if (!dense) continue;
      if (dense->strings.size() > 1) throw DataError("it is a list of texts");
      if (name.find('/') != std::string::npos || name.size() > 32) {
        throw DataError("a name in CGNS has no slash and at most 32 characters");
      }
      value = plaid::block_of(*dense, 0, -1);
    } catch (const DataError& error) {
      warnings.add(fmt::format("column '{}' is left out: {}", printable(name), error.what()));
      continue;
    }
    if (flat.find("Global") == nullptr) {
      const auto dimensions =
          cgns::held_value("<i4", {2}, arrow::Buffer::FromVector(std::vector<int32_t>{1, 1}));
      flat.add(time, {"Global", "CGNSBase_t", dimensions}, plaid::digest_of(dimensions));
    }
    const std::string path = "Global/" + name;
    if (const plaid::FlatPath* node = flat.find(path)) {
      if (repeats_node(value, *node)) continue;
      fail<DataError>("PLAID cannot hold '{}': it is a column and a node, with different values",
                      printable(path));
    }
    flat.add(time, {path, "DataArray_t", value}, plaid::digest_of(value));
  }
}

plaid::FlatSample flatten_for_plaid(const Sample& sample, const arrow::RecordBatch& others,
                                    Warnings& warnings) {
  const StoredSample& stored = sample.state().stored;
  const cgns::Tree nodes = nodes_of(sample);
  plaid::FlatSample flat;
  for (size_t step = 0; step < stored.times.size(); ++step) {
    for (const int32_t i : stored.steps[step]) {
      flat.add(
          stored.times[step], nodes[i],
          stored.nodes[i].is_in_file() ? stored.nodes[i].hash : plaid::digest_of(nodes[i].value));
    }
  }
  add_globals(others, stored.times.at(0), flat, warnings);
  return flat;
}

// Why PLAID's reader would fail on a path or alter its values, or nothing.
std::string_view objection_to(const plaid::FlatPath& flat) {
  if (flat.is_made_up) return "";
  if (flat.path.ends_with("_times")) return "it keeps times under such names";
  if (cgns::depth_of(flat.path) == 2 && flat.path.ends_with("/Time")) {
    return "it keeps a base's time under that name";
  }
  if (flat.is_ever_bare && is_one_of(flat.label, {"DataArray_t", "IndexArray_t"})) {
    return "it drops an array that has no value";
  }
  for (const cgns::LazyValue& block : flat.blocks) {
    if (block.shape.empty()) return "it has no arrays without an axis";
    if (volume(block.shape) == 0) return "it has no empty arrays";
    if (block.dtype != "|S1" || block.shape.size() != 1) continue;
    const BufferPtr text = block.load();
    if (std::ranges::any_of(std::string_view(*text), [](uint8_t c) { return c == 0 || c > 127; })) {
      return "its texts are ASCII, without NUL";
    }
  }
  return "";
}

// PLAID's reader gives every step of every sample each node that some has, but for arrays.
void check_presence(const compat::PlaidSurvey& survey, std::set<std::string> partly_present,
                    const std::string& split, Warnings& warnings) {
  for (const compat::PlaidFeature& feature : survey.features) {
    const auto label = survey.labels.find(feature.path);
    if (label == survey.labels.end() || feature.samples == survey.samples) continue;
    if (is_one_of(label->second, {"CGNSBase_t", "Zone_t"})) {
      fail<DataError>("PLAID cannot hold '{}': only some samples of {} have it",
                      printable(feature.path), split);
    }
    if (!is_one_of(label->second, {"DataArray_t", "IndexArray_t"}))
      partly_present.insert(feature.path);
  }
  for (const std::string& path : partly_present) {
    warnings.add(fmt::format("PLAID will show '{}' in every step, though only some have it",
                             printable(path, 1000)));
  }
}

std::string text_id(const arrow::RecordBatch& row) {
  const auto id = row.GetColumnByName("id");
  if (!id || !arrow::is_string(id->type_id()) || id->IsNull(0)) return "";
  return std::string(bytes_at(*id->data(), 0));
}

compat::PlaidSurvey survey_split(SampleExport& work, const std::string& split,
                                 std::vector<std::string>& ids, Warnings& warnings) {
  plaid::Surveyor surveyor;
  std::set<std::string> partly_present;
  work.for_each(split, [&](int64_t, const Sample& sample, const BatchPtr& others) {
    ids.push_back(text_id(*others));
    const plaid::FlatSample flat = flatten_for_plaid(sample, *others, warnings);
    for (const plaid::FlatPath& path : flat.paths) {
      if (const std::string_view reason = objection_to(path); !reason.empty()) {
        fail<DataError>("PLAID cannot hold '{}': {}", printable(path.path, 1000), reason);
      }
      if (path.is_ever_bare && path.steps < std::ssize(sample.times())) {
        partly_present.insert(path.path);
      }
    }
    surveyor.add(flat);
  });
  check_presence(surveyor.survey, std::move(partly_present), split, warnings);
  return std::move(surveyor.survey);
}

}  // namespace

void export_plaid(const std::string& dataset, const std::string& output,
                  const ExportOptions& options) {
  SampleExport work(dataset, output, options, 2);
  Warnings warnings;
  std::map<std::string, compat::PlaidSurvey> surveys;
  plaid::SampleIds ids;
  plaid::MetadataPtr metadata;
  for (const auto& [split, rows] : work.splits()) {
    surveys[split] = survey_split(work, split, ids[split], warnings);
    metadata = rows.schema()->metadata();
  }
  const plaid::HfPlan plan(std::move(surveys));
  plaid::Files files = plan.files();
  files.merge(plaid::metadata_files(metadata, ids, options.owner, options.license, warnings));
  for (const auto& [name, contents] : files) work.write(name, contents);
  for (const auto& [split, rows] : work.splits()) {
    const std::string folder = "data/" + split + "/";
    plaid::HfTableWriter table(plan.schema(),
                               [&](const std::string& name) { return work.file(folder + name); });
    work.for_each(split, [&](int64_t, const Sample& sample, const BatchPtr& others) {
      table.write(*plan.row_of(flatten_for_plaid(sample, *others, warnings)));
    });
    work.write(folder + "state.json", table.finish(split));
  }
  work.publish();
  if (options.on_warning) std::ranges::for_each(warnings.messages(), options.on_warning);
}

}  // namespace shardsmith
