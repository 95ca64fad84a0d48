#pragma once

// The files that the rows of a column name or hold: one each, or a list of them.

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pack/inputs.h"
#include "pack/rows.h"

namespace shardsmith {

struct FileRef {
  enum class State : uint8_t { kFound, kUnnamed, kMissing, kUrl, kNotAFile, kTooLarge };

  State state = State::kFound;
  /// As the row gives it.
  std::string written;
  /// Empty if the row holds the bytes.
  std::string path;
  std::string_view embedded;
  int64_t size = 0;

  bool is_found() const { return state == State::kFound; }
  /// Whether it is named, and cannot be stored.
  bool is_bad() const { return !is_found() && state != State::kUnnamed; }
  /// For a bad one. It has no line yet.
  Reject reject() const;
  /// `place` has room for one byte more than `size`. Throws StorageError.
  void read_into(char* place) const;
};

class FileCells {
 public:
  /// Looks for each file. Throws as find_file does.
  FileCells(DataPtr column, const InputFile& input, const Settings& settings);

  const arrow::ArrayData& column() const { return *column_; }
  bool has_lists() const { return is_list(*column_->type); }
  /// The type of one file's path or bytes.
  const arrow::DataType& element_type() const;

  /// One for a row that is no list, even if it is null.
  std::span<const FileRef> of(int64_t row) const;
  std::span<FileRef> of(int64_t row);
  /// Of the row's files that were found.
  int64_t bytes_of(int64_t row) const;

  /// Turns a value for each file of these rows into a column with their lists, if they have any.
  DataPtr by_row(std::span<const int64_t> rows, DataPtr values) const;
  /// The paths that all rows give, as text or lists of text.
  DataPtr paths() const;

 private:
  DataPtr column_;
  std::vector<FileRef> files_;
  std::vector<size_t> starts_ = {0};
};

/// Throws DataError unless the column has paths, bytes or Hugging Face's structs of both, or lists
/// of those.
void check_file_type(const arrow::Field& field, const std::string& input);

/// The paths that a row of any column has, alone or in a list.
std::vector<std::string_view> paths_in(const arrow::ArrayData& column, int64_t row);

/// Hugging Face's struct, which is null where the bytes are.
DataPtr bytes_with_paths(const DataPtr& bytes, const DataPtr& paths);

}  // namespace shardsmith
