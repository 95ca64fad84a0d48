#include "simulation/stored_sample.h"

#include <algorithm>

#include "base/text.h"
#include "columns/blobs.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/gather.h"
#include "formats/numpy/dtype.h"

namespace shardsmith {
namespace {

[[noreturn]] void fail_sample() {
  throw DataError(
      "a sample contradicts itself, so a shard is damaged; `shardsmith verify` names it");
}

template <typename T>
class NumberLists {
 public:
  void append(std::span<const T> numbers) {
    lists_.append(std::ssize(numbers));
    for (const T number : numbers) numbers_.append(number);
  }
  void append_null() { lists_.append_null(); }
  DataPtr finish(const TypePtr& type) {
    return lists_.finish(type, numbers_.finish(type->field(0)->type()));
  }

 private:
  ListColumn lists_;
  ValueColumn<T> numbers_;
};

class NodeColumns {
 public:
  void append(const StoredNode& node) {
    rows_.append(true);
    paths_.append(node.path);
    labels_.append(node.label);
    const bool has_value = !node.dtype.empty();
    has_value ? dtypes_.append(node.dtype) : dtypes_.append_null();
    has_value ? shapes_.append(node.shape) : shapes_.append_null();
    has_value && !node.is_in_file() ? data_.append(node.data) : data_.append_null();
    node.is_in_file() ? hashes_.append(bytes_of(std::span(node.hash))) : hashes_.append_null();
    node.is_in_file() ? files_.append(node.file) : files_.append_null();
    node.is_in_file() ? offsets_.append(node.offset) : offsets_.append_null();
  }

  DataPtr finish(const TypePtr& type) {
    return rows_.finish(type, {},
                        {paths_.finish(), labels_.finish(), dtypes_.finish(),
                         shapes_.finish(type->field(3)->type()), data_.finish(arrow::binary()),
                         hashes_.finish(arrow::binary()), files_.finish(arrow::int32()),
                         offsets_.finish(arrow::int64())});
  }

 private:
  Validity rows_;
  BytesColumn paths_;
  BytesColumn labels_;
  BytesColumn dtypes_;
  NumberLists<int64_t> shapes_;
  BytesColumn data_;
  BytesColumn hashes_;
  ValueColumn<int32_t> files_;
  ValueColumn<int64_t> offsets_;
};

template <typename T>
std::vector<T> numbers_at(const arrow::ArrayData& lists, int64_t row) {
  const auto [array, start, length] = elements_at(lists, row);
  std::vector<T> numbers(length);
  for (int64_t i = 0; i < length; ++i) {
    numbers[i] = load<T>(*array->buffers[1], array->offset + start + i);
  }
  return numbers;
}

StoredNode decode_node(const arrow::ArrayData& nodes, int64_t position) {
  const int64_t row = nodes.offset + position;
  const std::vector<DataPtr>& parts = nodes.child_data;
  StoredNode node{std::string(bytes_at(*parts[0], row)), std::string(bytes_at(*parts[1], row))};
  if (!is_utf8(node.path) || !is_utf8(node.label)) fail_sample();
  if (!is_valid(*parts[2], row)) return node;
  node.dtype = bytes_at(*parts[2], row);
  node.shape = numbers_at<int64_t>(*parts[3], row);
  if (node.shape.size() > kMostAxes) fail_sample();
  node.bytes = volume(node.shape, parse_dtype(node.dtype).bytes);
  const std::string_view held = bytes_at(*parts[node.is_in_file() ? 5 : 4], row);
  if (std::ssize(held) != (node.is_in_file() ? std::ssize(node.hash) : node.bytes)) fail_sample();
  if (node.is_in_file()) {
    std::ranges::copy(held, node.hash.begin());
    node.file = static_cast<int32_t>(integer_at(*parts[6], row));
    node.offset = integer_at(*parts[7], row);
  } else {
    node.data = held;
  }
  return node;
}

}  // namespace

Digest hash_array(std::string_view dtype, const Shape& shape, std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  hasher.add(bytes_of(std::span(shape)));
  hasher.add(dtype);
  hasher.add_number(std::ssize(shape));
  hasher.add_number(std::ssize(dtype));
  return hasher.digest();
}

DataPtr encode_samples(std::span<const StoredSample* const> samples) {
  Validity rows;
  NumberLists<double> times;
  ListColumn steps;
  NumberLists<int32_t> members;
  ListColumn node_lists;
  NodeColumns nodes;
  ListColumn file_lists;
  BytesColumn files;
  BoolColumn whole;
  for (const StoredSample none; const StoredSample* given : samples) {
    const StoredSample& sample = given != nullptr ? *given : none;
    rows.append(given != nullptr);
    times.append(sample.times);
    steps.append(std::ssize(sample.steps));
    for (const std::vector<int32_t>& step : sample.steps) members.append(step);
    node_lists.append(std::ssize(sample.nodes));
    for (const StoredNode& node : sample.nodes) nodes.append(node);
    file_lists.append(std::ssize(sample.files));
    for (const std::string& file : sample.files) files.append(file);
    whole.append(sample.whole);
  }
  const TypePtr& type = sample_type();
  const auto part = [&](int number) { return type->field(number)->type(); };
  return rows.finish(
      type, {},
      {times.finish(part(0)), steps.finish(part(1), members.finish(part(1)->field(0)->type())),
       node_lists.finish(part(2), nodes.finish(part(2)->field(0)->type())),
       file_lists.finish(part(kSampleFilesField), files.finish()), whole.finish()});
}

StoredSample decode_sample(const arrow::ArrayData& column, int64_t row) {
  const int64_t at = column.offset + row;
  const std::vector<DataPtr>& parts = column.child_data;
  StoredSample sample{numbers_at<double>(*parts[0], at)};
  const Run nodes = elements_at(*parts[2], at);
  sample.nodes.reserve(nodes.length);
  for (int64_t i = 0; i < nodes.length; ++i) {
    sample.nodes.push_back(decode_node(*nodes.array, nodes.start + i));
  }
  const Run steps = elements_at(*parts[1], at);
  if (steps.length == 0 || steps.length != std::ssize(sample.times)) fail_sample();
  for (int64_t i = 0; i < steps.length; ++i) {
    const auto& step =
        sample.steps.emplace_back(numbers_at<int32_t>(*steps.array, steps.start + i));
    const auto is_node = [&](int32_t node) { return node >= 0 && node < nodes.length; };
    if (step.empty() || !std::ranges::all_of(step, is_node)) fail_sample();
  }
  const Run files = elements_at(*parts[kSampleFilesField], at);
  for (int64_t i = 0; i < files.length; ++i) {
    sample.files.emplace_back(bytes_at(*files.array, files.start + i));
  }
  sample.whole = arrow::bit_util::GetBit(parts[4]->buffers[1]->data(), parts[4]->offset + at);
  return sample;
}

DataPtr with_samples_changed(const arrow::ArrayData& column,
                             const std::function<void(StoredSample&)>& change) {
  // A few at a time, since a decoded sample takes several times its bytes.
  constexpr int64_t kAtOnce = 16;
  std::vector<DataPtr> parts;
  std::vector<Run> runs;
  for (int64_t first = 0; first < column.length; first += kAtOnce) {
    std::vector<StoredSample> samples(std::min(kAtOnce, column.length - first));
    std::vector<const StoredSample*> rows(samples.size());
    for (int64_t i = 0; i < std::ssize(samples); ++i) {
      if (!is_valid(column, first + i)) continue;
      change(samples[i] = decode_sample(column, first + i));
      rows[i] = &samples[i];
    }
    parts.push_back(encode_samples(rows));
    runs.push_back({parts.back().get(), 0, parts.back()->length});
  }
  return gather(parts.at(0)->type, runs);
}

}  // namespace shardsmith
