#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "shardsmith/array.h"
#include "shardsmith/export.h"
#include "shardsmith/stats.h"

namespace arrow {
class Array;
class RecordBatch;
class RecordBatchReader;
class Schema;
class Table;
}  // namespace arrow

namespace shardsmith {

class RowStore;
struct ReadContext;

/// Says of each row whether it is kept, as an array of bool. A null is a no.
using RowTest =
    std::function<std::shared_ptr<arrow::Array>(const std::shared_ptr<arrow::RecordBatch>&)>;

/// Gives columns with a row for each that it is given. Several threads may call it at once.
using BatchFunction =
    std::function<std::shared_ptr<arrow::Table>(const std::shared_ptr<arrow::Table>&)>;

struct SortKey {
  std::string column;
  bool descending = false;
};

struct JoinOptions {
  std::vector<std::string> on;
  /// For a row whose key the other lacks: "error", "null", "keep" (its own values) or "drop".
  std::string missing = "error";
  /// For a key that the other has several times: "error", "first" or "last".
  std::string repeated = "error";
  /// In place of `missing`: "left" or "inner". Or "semi" or "anti", which add no column, and keep
  /// the rows whose key the other has, or lacks.
  std::string how;
};

struct MixPhase {
  int64_t length = 0;
  /// In proportion to the sizes, if empty.
  std::vector<double> weights;
};

struct MixOptions {
  /// In proportion to the sizes, if empty.
  std::vector<double> weights;
  /// By default the least that leaves no row out.
  std::optional<int64_t> length;
  /// Chooses the rows of a source's last pass, if that takes only some.
  uint64_t seed = 0;
  /// In place of `weights` and `length`. Each source goes on where the phase before left it.
  std::vector<MixPhase> phases;
};

/// Rows that can be read in any order. Copies are cheap and share their open files. Every method
/// is thread-safe and works after fork. Results own their memory, so they outlive the dataset.
class SHARDSMITH_API Dataset {
 public:
  /// Use open() to get a dataset.
  explicit Dataset(std::shared_ptr<const RowStore> store);

  int64_t size() const;
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  std::vector<std::string> column_names() const;

  /// What each number stands for in a column that is a Hugging Face ClassLabel, or a list of those.
  /// Throws UsageError for any other column.
  std::vector<std::string> class_names(const std::string& column = "label") const;

  /// The same rows with just these columns, in this order. Throws UsageError for an unknown name.
  Dataset select_columns(const std::vector<std::string>& names) const;
  /// These throw as that does, and also if two columns would have one name.
  Dataset remove_columns(const std::vector<std::string>& names) const;
  Dataset rename_columns(const std::map<std::string, std::string>& names) const;

  /// The given rows in the given order. Rows may repeat, and negative ones count from the end.
  /// Throws RangeError for a row out of range, and DataError or StorageError naming a bad shard.
  std::shared_ptr<arrow::Table> take(std::span<const int64_t> rows) const;

  /// The rows from `begin` up to `end`, where 0 <= begin <= end <= size(). Throws as take does.
  std::shared_ptr<arrow::Table> slice(int64_t begin, int64_t end) const;

  /// All rows in order, in batches of bounded size; an input for a pack. It throws as take does.
  std::shared_ptr<arrow::RecordBatchReader> batches() const;

  /// Reads every row once, in parallel. `columns` may name fields of samples too, and by default
  /// are all that hold numbers. `axis` is that of the channels in a row's array. The result does
  /// not depend on the threads. Throws UsageError for a column without numbers, and as take does.
  Stats stats(const std::optional<std::vector<std::string>>& columns = {},
              const std::optional<AxisName>& axis = {}) const;

  /// How many rows each shard has. Empty for a view and a table.
  std::vector<int64_t> shard_rows() const;

  /// Identifies the files that were opened; see OpenOptions. Empty for other datasets.
  std::string version() const;
  /// A hash of the data and its views, which does not depend on where the files lie.
  std::string fingerprint() const;
  /// The shard that holds a row and the row's number there, for a message.
  std::string place_of(int64_t row) const;

  // Views copy no data. Those that read columns to choose their rows throw as take does. A view
  // of thousands of others, one upon another, throws UsageError.

  /// Throws RangeError.
  Dataset select(std::vector<int64_t> rows) const;
  Dataset select(const Slice& rows) const;
  /// The order for a size and a seed never changes.
  Dataset shuffle(uint64_t seed = 0) const;
  /// `test` is given batches of just these columns.
  Dataset filter(const std::vector<std::string>& columns, const RowTest& test) const;
  /// The first row for each value of these columns, and every row with a null in them.
  Dataset unique(const std::vector<std::string>& columns) const;
  /// With the other's columns added, or in place of those of the same names.
  Dataset join(const Dataset& other, const JoinOptions& options) const;
  /// With the columns that `function` makes of these, added or in place of those of the same names.
  /// It is called now on a few rows, which settles the types, and then whenever rows are read.
  Dataset map(const BatchFunction& function, const std::vector<std::string>& columns) const;
  /// Equal rows keep their order. NaN and then null come last, in either direction.
  Dataset sort(const std::vector<SortKey>& keys) const;
  /// One of `count` runs of rows, whose lengths differ by at most one.
  Dataset shard(int64_t count, int64_t index) const;
  /// The rest and `test_rows` rows, both shuffled.
  std::pair<Dataset, Dataset> train_test_split(int64_t test_rows, uint64_t seed = 0) const;
  /// `length` rows in random order, by default size(), in which each occurs in proportion to its
  /// weight. Throws UsageError for weights that are negative, not finite, or all zero.
  Dataset resample(std::span<const double> weights, std::optional<int64_t> length = {},
                   uint64_t seed = 0) const;
  /// For a mix, how often it goes through each source. Otherwise empty.
  std::vector<double> repeats() const;
  /// For a view made by select, shuffle, filter, unique, sort or resample: each row's number in its
  /// source.
  std::vector<int64_t> source_rows() const;

  /// For shardsmith's own use.
  std::shared_ptr<const RowStore> store() const;
  std::shared_ptr<arrow::Table> take(std::span<const int64_t> rows,
                                     const ReadContext& context) const;

 private:
  friend SHARDSMITH_API Dataset concat(const std::vector<Dataset>& parts);

  int64_t checked_row(int64_t row) const;

  std::shared_ptr<const RowStore> store_;
  std::vector<int> columns_;
  std::shared_ptr<arrow::Schema> schema_;
};

struct OpenOptions {
  /// May be left unset when the dataset has one split.
  std::optional<std::string> split;
  std::optional<std::vector<std::string>> columns;
  /// What Dataset::version() said before. That version is opened, or DataError is thrown.
  std::optional<std::string> version;
  /// One of the configs in a Hugging Face dataset card. Unset takes its default.
  std::optional<std::string> config;
  /// Is told what the caller may not expect, such as that several splits are read together.
  std::function<void(const std::string&)> on_warning;
  /// One that history() lists, in place of the newest.
  std::optional<int64_t> revision;
};

/// Opens the newest committed version of a dataset, reading only its manifest; the result keeps
/// that version's rows while others append or edit. Or opens, in place, an Arrow or Parquet file, a
/// folder or glob of them, or a folder from Hugging Face's save_to_disk, reading only footers;
/// their partition values become columns. Throws NotFoundError, DataError for a bad file, and
/// UsageError, listing the choices, for an unknown config, split or column.
SHARDSMITH_API Dataset open(const std::string& path, const OpenOptions& options = {});

/// The same for the rows of several paths, in order.
SHARDSMITH_API Dataset open(std::span<const std::string> paths, const OpenOptions& options = {});

/// Shares the table, and copies none of its data. A pandas frame's named index becomes a column.
SHARDSMITH_API Dataset from_arrow(std::shared_ptr<arrow::Table> table);

/// The parts' rows in order, without a copy. Their schemas are unified, or DataError names the part
/// and the field. It may be called in a loop on its own result, at a constant cost each time.
SHARDSMITH_API Dataset concat(const std::vector<Dataset>& parts);

/// The parts' rows, interleaved evenly in proportion to their weights, and repeated where those ask
/// for more than a part has. Throws as concat does, and UsageError.
SHARDSMITH_API Dataset mix(const std::vector<Dataset>& parts, const MixOptions& options = {});

}  // namespace shardsmith
