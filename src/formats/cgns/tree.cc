#include "formats/cgns/tree.h"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

#include "base/text.h"
#include "formats/numpy/byte_order.h"

namespace shardsmith::cgns {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 10> kTypes = {{
    {"C1", "|S1"},
    {"B1", "|u1"},
    {"I4", "<i4"},
    {"I8", "<i8"},
    {"U4", "<u4"},
    {"U8", "<u8"},
    {"R4", "<f4"},
    {"R8", "<f8"},
    {"X4", "<c8"},
    {"X8", "<c16"},
}};

template <typename T>
std::vector<double> widened_numbers(const arrow::Buffer& bytes) {
  std::vector<double> numbers(bytes.size() / sizeof(T));
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<double>(load<T>(bytes, i));
  return numbers;
}

size_t end_of_subtree(const Tree& tree, size_t node) {
  const int depth = depth_of(tree[node].path);
  do {
    ++node;
  } while (node < tree.size() && depth_of(tree[node].path) > depth);
  return node;
}

}  // namespace

LazyValue held_value(std::string dtype, Shape shape, BufferPtr bytes) {
  return {std::move(dtype), std::move(shape), [bytes = std::move(bytes)] { return bytes; }};
}

LazyValue text_value(std::string text) {
  const Shape shape = {std::ssize(text)};
  return held_value("|S1", shape, arrow::Buffer::FromString(std::move(text)));
}

int depth_of(std::string_view path) {
  return path.starts_with('/') ? 0 : 1 + static_cast<int>(std::ranges::count(path, '/'));
}

std::string_view parent_path(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string child_path(std::string_view parent, std::string_view name) {
  if (parent.empty() || parent.starts_with('/')) return std::string(name);
  return std::string(parent).append("/").append(name);
}

std::vector<size_t> children_of(const Tree& tree, size_t node) {
  std::vector<size_t> children;
  const size_t end = end_of_subtree(tree, node);
  for (size_t child = node + 1; child < end; child = end_of_subtree(tree, child)) {
    children.push_back(child);
  }
  return children;
}

void check_new_node(const Tree& tree, std::string_view parent, std::string_view name) {
  if (name.empty() || name.find('/') != std::string_view::npos) {
    fail<DataError>("the name '{}', below '{}', is empty or has a slash", printable(name),
                    printable(parent));
  }
  if (depth_of(parent) >= kDeepestNode) {
    fail<DataError>("'{}' lies more than {} nodes deep; links may form a loop", printable(parent),
                    kDeepestNode);
  }
  if (tree.size() >= kMostNodes) fail<DataError>("a tree has more than {} nodes", kMostNodes);
}

void check_paths(const Tree& tree) {
  std::unordered_set<std::string_view> seen(tree.size());
  for (const FlatNode& node : tree) {
    if (!is_utf8(node.path) || !is_utf8(node.label)) {
      fail<DataError>("the name or label of '{}' is not UTF-8; --encoding can say what it is",
                      printable(node.path));
    }
    if (!seen.insert(node.path).second) {
      fail<DataError>("two nodes have the path '{}'", printable(node.path));
    }
  }
}

std::vector<double> numbers_of(const LazyValue& value) {
  if (value.dtype == "<f8") return widened_numbers<double>(*value.load());
  if (value.dtype == "<f4") return widened_numbers<float>(*value.load());
  if (value.dtype == "<i4") return widened_numbers<int32_t>(*value.load());
  if (value.dtype == "<i8") return widened_numbers<int64_t>(*value.load());
  if (value.dtype == "<u4") return widened_numbers<uint32_t>(*value.load());
  if (value.dtype == "<u8") return widened_numbers<uint64_t>(*value.load());
  return {};
}

std::vector<std::string> names_of(const LazyValue& value) {
  std::vector<std::string> names;
  if (value.dtype != "|S1" || value.shape.empty() || value.shape[0] == 0) return names;
  const BufferPtr bytes = value.load();
  for (int64_t at = 0; at < bytes->size(); at += value.shape[0]) {
    const std::string_view padded = std::string_view(*bytes).substr(at, value.shape[0]);
    names.emplace_back(trim(padded.substr(0, padded.find('\0'))));
  }
  return names;
}

std::string dtype_of_type(std::string_view type) {
  const auto* const found = std::ranges::find(kTypes, type, &decltype(kTypes)::value_type::first);
  return std::string(found == kTypes.end() ? "" : found->second);
}

std::string type_of_dtype(std::string_view dtype) {
  const auto* const found = std::ranges::find(kTypes, dtype, &decltype(kTypes)::value_type::second);
  return std::string(found == kTypes.end() ? "" : found->first);
}

BufferPtr swap_bytes(const arrow::Buffer& values, std::string_view dtype) {
  const Dtype type = parse_dtype(dtype);
  const int64_t width = word_bytes(type);
  BufferPtr swapped = allocate<char>(values.size());
  shardsmith::swap_bytes(values.data_as<char>(), values.size() / width, width,
                         swapped->mutable_data_as<char>());
  return swapped;
}

}  // namespace shardsmith::cgns
