#include "simulation/plaid/flat_sample.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"
#include "columns/buffers.h"
#include "formats/numpy/dtype.h"
#include "shardsmith/detail/plaid_survey.h"
#include "simulation/sample_state.h"
#include "simulation/stored_sample.h"
#include "simulation/transpose.h"

namespace shardsmith {
namespace plaid {
namespace {

bool is_string(const cgns::LazyValue& value) {
  return value.dtype == "|S1" && value.shape.size() == 1;
}

int64_t extent_of(const cgns::LazyValue& value) {
  return is_string(value) || value.shape.empty() ? 1 : value.shape[stacking_axis(value.shape)];
}

}  // namespace

void cannot_hold(const std::string& path, std::string_view reason) {
  fail<DataError>("PLAID cannot hold '{}': {}", printable(path, 1000), reason);
}

Digest digest_of(const cgns::LazyValue& value) {
  return value ? hash_array(value.dtype, value.shape, std::string_view(*value.load())) : Digest();
}

Dense FlatPath::values() const {
  const cgns::LazyValue& first = blocks.at(0);
  Dense dense{first.dtype, first.shape.empty() ? Shape{1} : first.shape};
  const size_t axis = stacking_axis(dense.shape);
  dense.shape[axis] = 0;
  for (const cgns::LazyValue& block : blocks) {
    bool fits = block.dtype == first.dtype && block.shape.size() == first.shape.size();
    for (size_t i = 0; fits && i < first.shape.size(); ++i) {
      fits = i == axis || block.shape[i] == first.shape[i];
    }
    if (!fits) {
      cannot_hold(path, "its type or shape changes between times");
    }
    dense.shape[axis] += extent_of(block);
  }
  if (is_string(first)) {
    dense.dtype.clear();
    for (const cgns::LazyValue& block : blocks) dense.strings.push_back(block.load()->ToString());
    return dense;
  }

  const int64_t item_bytes = parse_dtype(first.dtype).bytes;
  const auto in_c_order = [&](const cgns::LazyValue& block) {
    return transposed(block.load(), Shape(block.shape.rbegin(), block.shape.rend()), item_bytes);
  };
  if (blocks.size() == 1) {
    dense.bytes = in_c_order(first);
    return dense;
  }
  dense.bytes = allocate<char>(volume(dense.shape, item_bytes));
  const int64_t rows = axis == 0 ? 1 : dense.shape[0];
  int64_t done = 0;
  for (const cgns::LazyValue& block : blocks) {
    const BufferPtr bytes = in_c_order(block);
    if (bytes->size() == 0) continue;
    const int64_t run = bytes->size() / rows;
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(dense.bytes->mutable_data() + row * (dense.bytes->size() / rows) + done,
                  bytes->data() + row * run, run);
    }
    done += run;
  }
  return dense;
}

Dense FlatPath::times() const {
  std::vector<double> starts = {0};
  for (const cgns::LazyValue& block : blocks) {
    starts.push_back(starts.back() + static_cast<double>(extent_of(block)));
  }
  if (blocks.size() == 1) starts.back() = -1;
  std::vector<double> triples;
  for (const auto& [time, block] : uses) {
    triples.insert(triples.end(), {time, starts[block], starts[block + 1]});
  }
  const Shape shape = {std::ssize(triples)};
  return {"<f8", shape, arrow::Buffer::FromVector(std::move(triples))};
}

const FlatPath* FlatSample::find(const std::string& path) const {
  const auto found = positions_.find(path);
  return found == positions_.end() ? nullptr : &paths[found->second];
}

void FlatSample::add(double time, const cgns::FlatNode& node, const Digest& hash, bool borrowed) {
  const int depth = cgns::depth_of(node.path);
  if (depth == 0) return;
  const auto [position, is_new] = positions_.emplace(node.path, paths.size());
  if (is_new) {
    const FlatPath* const parent = find(std::string(cgns::parent_path(node.path)));
    const bool is_made_up =
        node.path == "CGNSLibraryVersion" || (parent != nullptr && parent->is_made_up) ||
        (depth == 2 && node.name() == "Time" && node.label == "BaseIterativeData_t");
    paths.push_back({node.path, node.label, is_made_up});
  }
  FlatPath& flat = paths[position->second];
  if (flat.label != node.label) {
    cannot_hold(node.path,
                fmt::format("it is {} and {}", printable(flat.label), printable(node.label)));
  }
  ++flat.steps;
  flat.is_ever_bare |= !node.value;
  if (flat.is_made_up || !node.value) return;
  const size_t block = std::ranges::find(flat.hashes, hash) - flat.hashes.begin();
  if (block == flat.hashes.size()) {
    flat.hashes.push_back(hash);
    flat.blocks.push_back(
        borrowed ? cgns::held_value(node.value.dtype, node.value.shape,
                                    arrow::Buffer::FromString(node.value.load()->ToString()))
                 : node.value);
  }
  flat.uses.emplace_back(time, block);
}

compat::PlaidFeature& Surveyor::count(const std::string& path, const std::string& hash) {
  const auto [position, is_new] = positions_.emplace(path, survey.features.size());
  if (is_new) survey.features.push_back({.path = path, .hash = survey.samples == 0 ? hash : ""});
  compat::PlaidFeature& feature = survey.features[position->second];
  if (feature.hash != hash) {
    feature.hash.clear();
    feature.value.reset();
  }
  ++feature.samples;
  return feature;
}

void Surveyor::add(const FlatSample& sample) {
  for (const FlatPath& flat : sample.paths) {
    const auto [label, is_new] = survey.labels.emplace(flat.path, flat.label);
    if (is_new) survey.order.push_back(flat.path);
    if (label->second != flat.label) {
      cannot_hold(flat.path,
                  fmt::format("it is {} and {}", printable(label->second), printable(flat.label)));
    }
    if (flat.is_made_up) continue;
    if (sample.find(flat.path + "_times") != nullptr) {
      cannot_hold(flat.path + "_times", "it keeps times under that name");
    }
    if (flat.blocks.empty()) {
      count(flat.path, "none");
      count(flat.path + "_times", "none");
      continue;
    }

    Hasher blocks;
    blocks.add(bytes_of(std::span(flat.hashes)));
    compat::PlaidFeature& feature = count(flat.path, blocks.hex());
    if (survey.samples == 0) feature.value = flat.values();
    const cgns::LazyValue& first = flat.blocks[0];
    const std::string dtype = is_string(first) ? "string" : first.dtype;
    const int64_t rank = std::max<int64_t>(std::ssize(first.shape), 1);
    const auto wider = wider_dtype(feature.dtype.empty() ? dtype : feature.dtype, dtype);
    if (!wider || (!feature.dtype.empty() && feature.rank != rank)) {
      cannot_hold(flat.path, fmt::format("it is {}-D {} and {}-D {}", feature.rank, feature.dtype,
                                         rank, dtype));
    }
    feature.dtype = *wider;
    feature.rank = rank;

    Dense times = flat.times();
    compat::PlaidFeature& timing =
        count(flat.path + "_times", checksum(std::string_view(*times.bytes)));
    timing.dtype = "<f8";
    timing.rank = 1;
    if (survey.samples == 0) timing.value = std::move(times);
  }
  ++survey.samples;
  for (compat::PlaidFeature& feature : survey.features) {
    if (feature.samples == survey.samples) continue;
    feature.hash.clear();
    feature.value.reset();
  }
}

}  // namespace plaid

compat::PlaidSurvey compat::survey_for_plaid(const SampleProducer& samples) {
  plaid::Surveyor surveyor;
  plaid::FlatSample sample;
  for (SampleEvent event = samples(); event.kind != SampleEvent::Kind::kEndOfInput;
       event = samples()) {
    if (!event.problem.empty()) throw DataError(event.problem);
    if (event.kind == SampleEvent::Kind::kEndOfSample) {
      surveyor.add(std::exchange(sample, {}));
      continue;
    }
    for (const cgns::FlatNode& node : flatten(event.tree)) {
      sample.add(event.time, node, plaid::digest_of(node.value), true);
    }
  }
  return std::move(surveyor.survey);
}

}  // namespace shardsmith
