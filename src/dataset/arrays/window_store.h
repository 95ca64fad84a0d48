#pragma once

#include "dataset/arrays/boxes.h"
#include "dataset/arrays/window_grid.h"
#include "dataset/row_store.h"

namespace shardsmith {

struct WindowPlace {
  ArrayBox box;
  /// Within this process, equal for the same box of the same array.
  uint64_t identity;
};

/// A row for each window of a source's rows. It has the source's columns, some of which a subclass
/// cuts, and then `origin`.
class WindowStore : public RowStore {
 public:
  /// `fields` are those of the columns that are cut, and null for the others.
  WindowStore(const Dataset& source, const arrow::FieldVector& fields, WindowGrid grid);

  const SchemaPtr& schema() const override { return schema_; }
  int64_t size() const override { return grid_.size(); }
  std::string fingerprint() const override;
  std::string place_of(int64_t row) const override;
  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override;
  void add_origins(Origins& origins) const override { source_->add_origins(origins); }
  bool has_phases() const override { return source_->has_phases(); }
  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override;

  /// Where a row's window lies, if the column is one of windows of arrays.
  virtual std::optional<WindowPlace> window_at(int64_t /*row*/, int /*column*/) const { return {}; }

 protected:
  using Windows = std::span<const WindowGrid::Window>;

  /// Given the source's column with a row for each window.
  virtual Chunks cut(int column, const Chunks& whole, Windows windows, int threads) const = 0;

  const RowStore& source() const { return *source_; }
  const WindowGrid& grid() const { return grid_; }

 private:
  StorePtr source_;
  WindowGrid grid_;
  std::vector<bool> is_cut_;
  SchemaPtr schema_;
};

/// The same as window_at, through any views. Unset if the row's value is not a window as it was
/// cut.
std::optional<WindowPlace> window_behind(const RowStore& rows, int64_t row, int column);

Dataset sample_windows(const Dataset& rows, const WindowOptions& options, Warnings& warnings);

}  // namespace shardsmith
