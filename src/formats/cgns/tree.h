#pragma once

// A CGNS tree as a list, with values that are read only when they are wanted.

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"
#include "columns/buffers.h"

namespace shardsmith::cgns {

constexpr int kDeepestNode = 64;
constexpr size_t kMostNodes = 4'000'000;

struct LazyValue {
  /// Empty if the node has no value.
  std::string dtype;
  Shape shape;
  /// Gives the bytes in Fortran order, on any thread and any number of times. Throws DataError.
  std::function<BufferPtr()> load;

  explicit operator bool() const { return !dtype.empty(); }
};

LazyValue held_value(std::string dtype, Shape shape, BufferPtr bytes);
LazyValue text_value(std::string text);

struct FlatNode {
  /// The names below the root, joined by slashes. The root's is a slash and its own name.
  std::string path;
  std::string label;
  LazyValue value;

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
};

/// Each node comes before its children, which keep their order. The first is the root.
using Tree = std::vector<FlatNode>;

inline FlatNode usual_root() { return {"/CGNSTree", "CGNSTree_t"}; }

/// Zero for the root.
int depth_of(std::string_view path);
/// Empty for the root and its children.
std::string_view parent_path(std::string_view path);
std::string child_path(std::string_view parent, std::string_view name);

std::vector<size_t> children_of(const Tree& tree, size_t node);

/// Throws DataError if a name cannot be part of a path, or if the node passes a limit.
void check_new_node(const Tree& tree, std::string_view parent, std::string_view name);
/// Throws DataError if a path comes twice, or if it or a label is not UTF-8.
void check_paths(const Tree& tree);

/// The numbers of a value of any real type but long or half floats; none for any other.
std::vector<double> numbers_of(const LazyValue& value);
/// The names in a value of characters, one for each run of its first axis, without padding.
std::vector<std::string> names_of(const LazyValue& value);

/// The dtype of a CGNS type such as "R8", and the other way. Empty if there is none.
std::string dtype_of_type(std::string_view type);
std::string type_of_dtype(std::string_view dtype);

/// A copy with the bytes of each number reversed.
BufferPtr swap_bytes(const arrow::Buffer& values, std::string_view dtype);

}  // namespace shardsmith::cgns
