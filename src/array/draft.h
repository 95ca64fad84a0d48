#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "array/cell_log.h"
#include "array/store.h"

namespace shardsmith {

/// An array that is being filled, and is zero elsewhere. An assignment is cut by cell and logged,
/// and a cell is put together only when it is read, so the work is linear in any order of filling.
class DraftStore : public ArrayStore {
 public:
  /// `output` is the absolute path that it is meant for, and `best_chunks` the chunks of that file.
  DraftStore(const std::string& output, const Array::Description& description,
             const Shape& best_chunks);

  /// Where an assignment's values lie, for each item of its selection.
  struct Assignment {
    /// Its places are offsets from `values`.
    Selection selection;
    const char* values;
  };
  /// Broadcasts as NumPy does. Throws what select() does, and UsageError for values of a shape that
  /// does not fit.
  Assignment prepare(const Key& key, const Strided& values, const Shape& values_shape) const;

  /// Nothing else may use the draft meanwhile. After a failure it holds arbitrary values.
  void assign(const Assignment& assignment, int threads);

  void read(const Selection& selection, char* out, int threads) const override;
  void describe(ArrayInfo& info) const override { info.format = "memory"; }
  Attributes attributes() const override { return attributes_; }

 private:
  void assign_in_cell(const Assignment& assignment, const std::vector<IndexSpan>& spans);
  void add_piece(CellLog& cell, const char* values, std::span<const Loop> loops, int64_t offset);
  void spill_all(int threads);

  Attributes attributes_;
  Shape grid_;
  Shape strides_;
  std::unique_ptr<CellLog::Home> home_;
  std::vector<CellLog> cells_;
  /// Of the pieces in memory.
  std::atomic<int64_t> recent_bytes_ = 0;
};

}  // namespace shardsmith
