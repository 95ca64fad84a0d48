#pragma once

// Simulation samples: a CGNS tree for each time.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardsmith/array.h"
#include "shardsmith/export.h"

namespace arrow {
class Array;
class Buffer;
class Field;
class RecordBatch;
}  // namespace arrow

namespace shardsmith {

struct NodeValue {
  /// In NumPy's notation. Text is "|S1".
  std::string dtype;
  Shape shape;
  /// In Fortran order, as in CGNS: the first axis varies fastest.
  std::shared_ptr<arrow::Buffer> bytes;
};

struct Node {
  std::string name;
  std::optional<NodeValue> value;
  std::vector<Node> children;
  std::string label;
};

struct NodePlace {
  /// The same in every step that has the node with this value.
  int32_t number;
  /// Zero for the root.
  int depth;
};

struct FieldOptions {
  /// Every time, if unset.
  std::optional<std::vector<double>> times;
  /// Counted from zero, or from the end if negative. docs/simulations.md says what a point is.
  std::optional<std::vector<int64_t>> points;
  /// Takes the place of `points`.
  std::optional<Slice> point_slice;
};

/// One row's sample. Copies are cheap. Every method is thread-safe and works after fork. Values
/// share the dataset's memory maps, and keep them alive. Reads throw DataError or StorageError,
/// naming a file that is damaged or missing.
class SHARDSMITH_API Sample {
 public:
  struct State;
  /// Use a SampleReader to get a sample.
  explicit Sample(std::shared_ptr<const State> state);

  const std::vector<double>& times() const;

  /// The tree at this time. Without one, the whole tree of a sample that came as one tree or file.
  /// Throws UsageError for a time that the sample lacks.
  Node tree(std::optional<double> time = {}) const;
  /// The same tree as a list, each node before its children, and nodes without their children.
  std::vector<NodePlace> outline(std::optional<double> time = {}) const;
  std::vector<Node> nodes(std::span<const int32_t> numbers) const;

  /// Of the nodes that have a value at some time, in the order of the trees.
  std::vector<std::string> paths() const;

  /// A value for each time, or nothing where that step lacks it. `path` may be the last parts of a
  /// path, and `*` stands for any text within a name. Only the bytes asked for are read. Throws
  /// UsageError if no node or several at one time match, and RangeError for a wrong point.
  std::vector<std::optional<NodeValue>> field(const std::string& path,
                                              const FieldOptions& options = {}) const;

  /// An array of this one sample, from which a SampleReader makes it again.
  std::shared_ptr<arrow::Array> to_arrow() const;

  /// For shardsmith's own use.
  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

/// Whether a dataset's column holds samples.
SHARDSMITH_API bool holds_samples(const arrow::Field& field);

class ArrayFiles;

/// Makes samples of such a column's values, which share the files that it has opened. Thread-safe.
class SHARDSMITH_API SampleReader {
 public:
  SampleReader();

  /// Nothing for a null. Throws UsageError for another kind of column, and DataError.
  std::optional<Sample> read(const arrow::Array& column, int64_t row) const;

 private:
  std::shared_ptr<const ArrayFiles> files_;
};

/// What a program says next of the samples that it hands to a pack.
struct SampleEvent {
  enum class Kind : uint8_t { kStep, kEndOfSample, kEndOfInput };
  Kind kind = Kind::kEndOfInput;

  /// Of a step. The tree's values need to last only until the next event is asked for.
  double time = 0;
  Node tree;

  /// At the end of a sample: one row of other columns, or a reason for rejecting it.
  std::shared_ptr<arrow::RecordBatch> row;
  std::string problem;
};

/// It is called only on the thread that started the pack.
using SampleProducer = std::function<SampleEvent()>;

}  // namespace shardsmith
