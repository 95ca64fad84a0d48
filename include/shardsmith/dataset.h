#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardsmith/export.h"

namespace arrow {
class Schema;
class Table;
}  // namespace arrow

namespace shardsmith {

class RowStore;

/// Rows that can be read in any order. Copies are cheap and share their open files. Every method
/// is thread-safe and works after fork. Results own their memory, so they outlive the dataset.
class SHARDSMITH_API Dataset {
 public:
  /// Use open() to get a dataset.
  explicit Dataset(std::shared_ptr<const RowStore> store);

  int64_t size() const;
  const std::shared_ptr<arrow::Schema>& schema() const { return schema_; }

  /// The same rows with just these columns, in this order. Throws UsageError for an unknown name.
  Dataset select_columns(const std::vector<std::string>& names) const;

  /// The given rows in the given order. Rows may repeat, and negative ones count from the end.
  /// Throws RangeError for a row out of range, and DataError or StorageError naming a bad shard.
  std::shared_ptr<arrow::Table> take(std::span<const int64_t> rows) const;

  /// The rows from `begin` up to `end`, where 0 <= begin <= end <= size(). Throws as take does.
  std::shared_ptr<arrow::Table> slice(int64_t begin, int64_t end) const;

  /// Identifies the files that were opened; see OpenOptions. Empty for other datasets.
  std::string version() const;

 private:
  friend SHARDSMITH_API Dataset concat(const std::vector<Dataset>& parts);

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
};

/// Opens the newest committed version of a dataset, reading only its manifest; the result keeps
/// that version's rows while others append. Or opens, in place, an Arrow or Parquet file, a folder
/// or glob of them, or a folder from Hugging Face's save_to_disk, reading only footers. Throws
/// NotFoundError, DataError for a bad file, and UsageError, listing the choices, for an unknown
/// split or column.
SHARDSMITH_API Dataset open(const std::string& path, const OpenOptions& options = {});

/// The same for the rows of several paths, in order.
SHARDSMITH_API Dataset open(std::span<const std::string> paths, const OpenOptions& options = {});

/// Shares the table, and copies none of its data.
SHARDSMITH_API Dataset from_arrow(std::shared_ptr<arrow::Table> table);

/// The parts' rows in order, without a copy. Their schemas are unified, or DataError names the part
/// and the field.
SHARDSMITH_API Dataset concat(const std::vector<Dataset>& parts);

}  // namespace shardsmith
