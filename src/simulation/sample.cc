#include <arrow/array/array_base.h>
#include <arrow/array/util.h>

#include <algorithm>
#include <numeric>
#include <unordered_set>
#include <utility>

#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/blobs.h"
#include "formats/numpy/dtype.h"
#include "io/folder.h"
#include "simulation/piece.h"
#include "simulation/sample_state.h"

namespace shardsmith {
namespace {

void flatten_into(const Node& node, const std::string& path, cgns::Tree& tree) {
  tree.push_back({path, node.label});
  if (const auto& value = node.value) {
    if (!value->bytes || value->shape.size() > kMostAxes ||
        value->bytes->size() != volume(value->shape, parse_dtype(value->dtype).bytes)) {
      fail<DataError>("the value of '{}' does not have the size of its shape", printable(path));
    }
    tree.back().value = cgns::held_value(value->dtype, value->shape, value->bytes);
  }
  for (const Node& child : node.children) {
    cgns::check_new_node(tree, path, child.name);
    flatten_into(child, cgns::child_path(path, child.name), tree);
  }
}

std::string describe_times(const std::vector<double>& times) {
  if (times.size() == 1) return fmt::format("Its one time is {}.", times[0]);
  return fmt::format("Its {} times go from {} to {}.", times.size(), times.front(), times.back());
}

}  // namespace

cgns::Tree flatten(const Node& root) {
  cgns::Tree tree;
  if (root.name.find('/') != std::string::npos) throw DataError("the root's name has a slash");
  flatten_into(root, "/" + root.name, tree);
  cgns::check_paths(tree);
  return tree;
}

cgns::Tree nodes_of(const Sample& sample) {
  cgns::Tree tree;
  tree.reserve(sample.state().stored.nodes.size());
  for (const StoredNode& node : sample.state().stored.nodes) {
    const auto read = [sample, &node] { return sample.state().bytes_of(node); };
    tree.push_back({node.path, node.label, {node.dtype, node.shape, read}});
  }
  return tree;
}

Piece piece_of_sample(const Sample& sample) {
  const StoredSample& stored = sample.state().stored;
  return {.nodes = nodes_of(sample),
          .steps = {.times = stored.times, .nodes = stored.steps},
          .whole = stored.whole};
}

size_t Sample::State::step_of(double time) const {
  // A file's times are often float32, and 0.1 as a double is not that 0.1.
  for (const double wanted : {time, double{static_cast<float>(time)}}) {
    const auto found = std::ranges::find(stored.times, wanted);
    if (found != stored.times.end()) return found - stored.times.begin();
  }
  fail<UsageError>("the sample has no time {}. {}", time, describe_times(stored.times));
}

BufferPtr Sample::State::bytes_of(const StoredNode& node) const {
  if (!node.is_in_file()) return arrow::Buffer::FromString(node.data);
  const bool is_listed = node.file >= 0 && node.file < std::ssize(stored.files);
  const auto file = is_listed ? files->open(stored.files[node.file]) : nullptr;
  if (!file || node.offset < 0 || node.bytes > file->size() - node.offset) {
    fail<DataError>("'{}' lies outside {}, so that or a shard is damaged", printable(node.path),
                    is_listed ? printable(stored.files[node.file], 1000) : "its file");
  }
  return file->read(node.offset, node.bytes);
}

Sample::Sample(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const std::vector<double>& Sample::times() const { return state_->stored.times; }

std::vector<NodePlace> Sample::outline(std::optional<double> time) const {
  const StoredSample& stored = state_->stored;
  if (!time && !stored.whole && stored.times.size() != 1) {
    fail<UsageError>("the sample is not one tree, so name a time. {}",
                     describe_times(stored.times));
  }
  std::vector<int32_t> all(!time && stored.whole ? stored.nodes.size() : 0);
  std::iota(all.begin(), all.end(), 0);
  const std::vector<int32_t>& nodes =
      time || !stored.whole ? stored.steps[time ? state_->step_of(*time) : 0] : all;
  std::vector<NodePlace> places;
  places.reserve(nodes.size());
  for (const int32_t number : nodes) {
    const std::string& path = stored.nodes[number].path;
    const int depth = cgns::depth_of(path);
    const bool fits = places.empty() ? depth == 0 : depth > 0 && depth <= places.back().depth + 1;
    if (!fits || depth > cgns::kDeepestNode) {
      fail<DataError>("'{}' has no parent, so a shard is damaged", printable(path));
    }
    places.push_back({number, depth});
  }
  return places;
}

std::vector<Node> Sample::nodes(std::span<const int32_t> numbers) const {
  const StoredSample& stored = state_->stored;
  std::vector<Node> result(numbers.size());
  const Threads threads(
      io::capabilities(stored.files.empty() ? std::string_view() : stored.files[0])
          .requests_in_flight,
      Threads::kBlockingIo);
  parallel_for(numbers.size(), threads, [&](size_t i) {
    if (numbers[i] < 0 || numbers[i] >= std::ssize(stored.nodes))
      fail<RangeError>("there is no node {}", numbers[i]);
    const StoredNode& from = stored.nodes[numbers[i]];
    result[i] = {.name = from.path.substr(from.path.rfind('/') + 1), .label = from.label};
    if (!from.dtype.empty()) result[i].value = {from.dtype, from.shape, state_->bytes_of(from)};
  });
  return result;
}

Node Sample::tree(std::optional<double> time) const {
  Node root;
  // The last node of each depth, down to the newest.
  std::vector<Node*> open;
  const std::vector<NodePlace> places = outline(time);
  std::vector<int32_t> numbers(places.size());
  std::ranges::transform(places, numbers.begin(), &NodePlace::number);
  std::vector<Node> read = nodes(numbers);
  for (size_t i = 0; i < places.size(); ++i) {
    const int depth = places[i].depth;
    open.resize(depth);
    Node& added = depth == 0 ? root : open.back()->children.emplace_back();
    added = std::move(read[i]);
    open.push_back(&added);
  }
  return root;
}

std::vector<std::string> Sample::paths() const {
  std::vector<std::string> paths;
  std::unordered_set<std::string_view> seen;
  for (const StoredNode& node : state_->stored.nodes) {
    if (!node.dtype.empty() && seen.insert(node.path).second) paths.push_back(node.path);
  }
  return paths;
}

std::shared_ptr<arrow::Array> Sample::to_arrow() const {
  const StoredSample* const stored = &state_->stored;
  return arrow::MakeArray(encode_samples({&stored, 1}));
}

SampleReader::SampleReader() : files_(std::make_shared<ArrayFiles>()) {}

std::optional<Sample> SampleReader::read(const arrow::Array& column, int64_t row) const {
  if (!column.type()->Equals(sample_type())) throw UsageError("the column does not hold samples");
  if (row < 0 || row >= column.length()) {
    fail<RangeError>("row {} is out of range for {} rows", row, column.length());
  }
  if (column.IsNull(row)) return std::nullopt;
  return Sample(
      std::make_shared<Sample::State>(Sample::State{decode_sample(*column.data(), row), files_}));
}

}  // namespace shardsmith
