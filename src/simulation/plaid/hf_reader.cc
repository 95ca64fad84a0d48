#include "simulation/plaid/hf_reader.h"

#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "columns/batch.h"
#include "formats/arrow_ipc/ipc_scan.h"
#include "formats/numpy/dtype.h"
#include "formats/parquet/parquet_scan.h"
#include "io/file.h"
#include "io/folder.h"
#include "simulation/plaid/dense.h"
#include "simulation/plaid/layout.h"

namespace shardsmith::plaid {

struct HfReader::Shared {
  /// Paths and labels, each before its children.
  std::vector<std::pair<std::string, std::string>> nodes;
  /// Nothing where the constant is that the node has no value.
  std::map<std::string, std::optional<Dense>> constants;
  uint64_t hash = 0;
};

namespace {

std::vector<std::pair<std::string, std::string>> read_labels(const std::string& path) {
  std::map<std::string, std::string> labels;
  std::map<std::string, std::vector<std::string>> children;
  for (const auto& entry : read_mapping(path)) {
    const auto name = entry.first.as<std::string>();
    if (!labels.emplace(name, entry.second.as<std::string>()).second) continue;
    children[std::string(cgns::parent_path(name))].push_back(name);
  }
  std::vector<std::pair<std::string, std::string>> nodes;
  std::vector<std::string> waiting(children[""].rbegin(), children[""].rend());
  while (!waiting.empty() && nodes.size() < labels.size()) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    nodes.emplace_back(name, labels[name]);
    waiting.insert(waiting.end(), children[name].rbegin(), children[name].rend());
  }
  if (nodes.size() != labels.size()) fail<DataError>("{} lists a node without its parent", path);
  return nodes;
}

void read_constants(const std::string& folder, HfReader::Shared& shared) {
  const YAML::Node schema = read_mapping(io::join(folder, "constant_schema.yaml"));
  const std::string layout = io::read_file(io::join(folder, "layout.json"));
  const BufferPtr data = io::map_file(io::join(folder, "data.mmap"));
  shared.hash = hash64(layout) ^ hash64(std::string_view(*data));
  const SortedJson entries = parse_json<SortedJson>(layout);
  for (const auto& [path, entry] : entries.items()) {
    std::optional<Dense>& constant = shared.constants[path];
    if (entry.is_null()) continue;
    Dense dense{entry.at("dtype"), entry.at("shape")};
    const int64_t offset = entry.at("offset");
    const int64_t bytes = volume(dense.shape, parse_dtype(dense.dtype).bytes);
    if (offset < 0 || offset > data->size() || bytes > data->size() - offset) {
      fail<DataError>("{}/data.mmap is too short for '{}'", folder, printable(path));
    }
    dense.bytes = arrow::SliceBuffer(data, offset, bytes);
    if (dense.shape.empty()) dense.shape = {1};
    if (schema[path] && schema[path]["dtype"].as<std::string>("") == "string") {
      // Several strings are padded to one length, a row for each.
      const int64_t count = dense.shape.size() > 1 ? dense.shape[0] : 1;
      Dense text{.shape = {count}};
      for (int64_t i = 0; i < count; ++i) {
        const auto row = std::string_view(*dense.bytes).substr(i * (bytes / count), bytes / count);
        text.strings.emplace_back(row.substr(0, row.find_last_not_of('\0') + 1));
      }
      dense = std::move(text);
    }
    constant = std::move(dense);
  }
}

std::deque<std::string> table_files(const std::string& data, const std::string& split) {
  std::deque<std::string> files;
  const std::string state = io::join(data, split + "/state.json");
  if (io::exists(state)) {
    const SortedJson parsed = parse_json<SortedJson>(io::read_file(state));
    for (const auto& file : parsed.at("_data_files")) {
      const std::string name = file.at("filename");
      if (name.empty() || name.find('/') != std::string::npos || name.starts_with('.')) {
        fail<DataError>("{} names '{}', which does not lie in its folder", state, printable(name));
      }
      files.push_back(io::join(io::join(data, split), name));
    }
    return files;
  }
  for (const io::Entry& entry : io::list(data)) {
    if (entry.name.starts_with(split + "-") && entry.name.ends_with(".parquet") &&
        is_digits(entry.name.substr(split.size() + 1, 5))) {
      files.push_back(io::join(data, entry.name));
    }
  }
  if (files.empty()) fail<NotFoundError>("{} has no files of the split '{}'", data, split);
  return files;
}

// Puts a row and the constants together again as PLAID's reader does.
class Unflattener {
 public:
  Unflattener(const HfReader::Shared& shared, const BatchPtr& batch, int64_t row)
      : shared_(shared), batch_(batch), row_(row) {}

  Piece run() && {
    std::vector<std::vector<Block>> blocks;
    std::set<double> times;
    for (const auto& [path, label] : shared_.nodes) {
      try {
        blocks.push_back(blocks_of(path));
      } catch (const DataError& error) {
        fail<DataError>("'{}': {}", printable(path), error.what());
      }
      for (const Block& block : blocks.back()) times.insert(block.time);
    }
    piece_.steps.times.assign(times.begin(), times.end());
    piece_.steps.nodes.assign(times.size(), {0});
    piece_.nodes = {cgns::usual_root()};
    piece_.whole = times.size() == 1;
    present_[""].assign(times.size(), true);
    for (size_t i = 0; i < blocks.size(); ++i) {
      add_node(shared_.nodes[i].first, shared_.nodes[i].second, std::move(blocks[i]));
    }
    return std::move(piece_);
  }

 private:
  struct Block {
    double time;
    std::pair<int64_t, int64_t> part;
    cgns::LazyValue value;
  };

  std::optional<Dense> value_of(const std::string& path) const {
    const auto constant = shared_.constants.find(path);
    if (constant != shared_.constants.end() && constant->second) return constant->second;
    const int column = batch_ ? batch_->schema()->GetFieldIndex(path) : -1;
    if (column < 0) return {};
    return dense_at(*batch_->column_data()[column], row_);
  }

  std::vector<Block> blocks_of(const std::string& path) const {
    const std::optional<Dense> values = value_of(path);
    if (!values) return {};
    const std::optional<Dense> times = value_of(path + "_times");
    const std::vector<double> triples =
        times ? cgns::numbers_of(block_of(*times, 0, -1)) : std::vector<double>();
    if (triples.empty() || triples.size() % 3 != 0) throw DataError("its times are missing");
    std::vector<Block> blocks;
    for (size_t i = 0; i < triples.size(); i += 3) {
      if (std::isnan(triples[i]) || !(std::abs(triples[i + 1]) + std::abs(triples[i + 2]) < 1e18)) {
        throw DataError("its times are not numbers");
      }
      const auto start = static_cast<int64_t>(triples[i + 1]);
      const auto end = static_cast<int64_t>(triples[i + 2]);
      blocks.push_back({triples[i], {start, end}, block_of(*values, start, end)});
    }
    return blocks;
  }

  template <typename T>
  static cgns::LazyValue one(const char* dtype, T value) {
    return cgns::held_value(dtype, {1}, arrow::Buffer::FromVector(std::vector<T>{value}));
  }

  // PLAID stores none of these nodes, and makes them up on reading.
  static cgns::LazyValue made_up(const std::string& path, double time) {
    if (path == "CGNSLibraryVersion") return one("<f4", 4.0F);
    const std::string_view below = std::string_view(path).substr(path.find('/') + 1);
    if (cgns::depth_of(path) < 2) return {};
    if (below == "Time/TimeValues") return one("<f8", time);
    if (below == "Time" || below == "Time/IterationValues") return one("<i4", int32_t{1});
    return {};
  }

  void add_node(const std::string& path, const std::string& label, std::vector<Block> blocks) {
    const std::vector<double>& times = piece_.steps.times;
    if (blocks.empty()) {
      const bool may_lack_value =
          !is_one_of(label, {"DataArray_t", "IndexArray_t"}) && shared_.constants.contains(path);
      for (size_t step = 0; step < times.size(); ++step) {
        cgns::LazyValue value = made_up(path, times[step]);
        const int64_t variant = value ? static_cast<int64_t>(step) : 0;
        if (value || may_lack_value)
          blocks.push_back({times[step], {variant, 0}, std::move(value)});
      }
    }
    const std::vector<bool>& parent = present_[std::string(cgns::parent_path(path))];
    std::vector<bool>& present = present_[path];
    present.resize(times.size());
    std::map<std::pair<int64_t, int64_t>, int32_t> positions;
    for (Block& block : blocks) {
      const auto step = std::ranges::lower_bound(times, block.time) - times.begin();
      if (!parent[step] && block.part.second != 0) {
        fail<DataError>("'{}' has a value at time {}, and its parent is missing", printable(path),
                        block.time);
      }
      if (!parent[step] || present[step]) continue;
      present[step] = true;
      const auto [entry, is_new] = positions.emplace(block.part, piece_.nodes.size());
      if (is_new) piece_.nodes.push_back({path, label, std::move(block.value)});
      piece_.steps.nodes[step].push_back(entry->second);
    }
  }

  const HfReader::Shared& shared_;
  const BatchPtr& batch_;
  int64_t row_;
  Piece piece_;
  /// For each path, the steps that have it.
  std::map<std::string, std::vector<bool>> present_;
};

}  // namespace

HfReader::HfReader(const std::string& folder, const std::string& split) {
  auto shared = std::make_shared<Shared>();
  const auto malformed = [&](const std::exception& error) {
    fail<DataError>("{}: the split '{}' is not as PLAID writes it: {}", folder, split,
                    error.what());
  };
  try {
    shared->nodes = read_labels(io::join(folder, "cgns_types.yaml"));
    read_constants(io::join(folder, "constants/" + split), *shared);
    files_ = table_files(io::join(folder, "data"), split);
    if (read_mapping(io::join(folder, "variable_schema.yaml")).size() == 0) {
      samples_left_ =
          read_mapping(io::join(folder, "infos.yaml"))["num_samples"][split].as<int64_t>();
      files_.clear();
    }
  } catch (const YAML::Exception& error) {
    malformed(error);
  } catch (const SortedJson::exception& error) {
    malformed(error);
  }
  shared_ = std::move(shared);
}

std::optional<HfSample> HfReader::next(Hasher& digest) {
  while (samples_left_ <= 0 && (!batch_ || row_ == batch_->num_rows())) {
    row_ = 0;
    batch_ = scan_.next ? scan_.next() : nullptr;
    if (batch_) continue;
    if (files_.empty()) return {};
    const std::string path = std::move(files_.front());
    files_.pop_front();
    scan_ = path.ends_with(".parquet") ? scan_parquet(io::map_file(path), path)
                                       : scan_ipc_stream(io::Reader(io::InputFile(path), path));
  }
  --samples_left_;
  digest.add_number(static_cast<int64_t>(shared_->hash));
  int64_t bytes = 0;
  if (batch_) {
    digest.add_number(static_cast<int64_t>(hash_rows(*batch_->Slice(row_, 1))[0]));
    bytes = arrow::util::TotalBufferSize(*batch_) / batch_->num_rows();
  }
  return HfSample{bytes, [shared = shared_, batch = batch_, row = row_++] {
                    return Unflattener(*shared, batch, row).run();
                  }};
}

}  // namespace shardsmith::plaid
