#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "columns/batch.h"
#include "pack/settings.h"

namespace shardsmith {

struct Reject {
  int64_t line;
  /// A word or two by which the summary counts rejects. The text is static.
  std::string_view kind;
  std::string reason;
  /// The file that the row names, if that is at fault.
  std::string path;
  /// The row as it was written, if it could not be parsed.
  std::string text;
};

/// Counts for the warnings of a whole pack, by the text that names what is counted.
using Tallies = std::map<std::string, int64_t>;

/// Consecutive records of one input: each is a row of the batch or a reject.
struct Rows {
  BatchPtr batch;
  /// Where each row starts: its line in a text file, else its position counted from 1.
  std::vector<int64_t> lines;
  std::vector<Reject> rejects;
  /// The split that the input itself puts them in, if any.
  std::string split;
  /// Whether a source made them of files, which their columns name.
  bool names_own_files = false;
  /// Whatever else a kind's own source hands to its recipe.
  std::shared_ptr<void> parts;
  /// Of a step's result: gives the rows in place of these, on the writer's thread and in order.
  std::function<Rows()> in_order;
  /// Of a step's result.
  Tallies tallies;

  /// Rejects the given rows, whose positions ascend, filling in each reject's line.
  void reject(std::vector<std::pair<int64_t, Reject>> bad_rows);
};

/// The columns of a batch that is being put together.
struct Columns {
  arrow::FieldVector fields;
  std::vector<DataPtr> data;

  void add(FieldPtr field, DataPtr column) {
    fields.push_back(std::move(field));
    data.push_back(std::move(column));
  }
  void add(const std::string& name, const DataPtr& column) {
    add(arrow::field(name, column->type), column);
  }
  BatchPtr finish(int64_t rows, std::shared_ptr<const arrow::KeyValueMetadata> metadata = nullptr) {
    return arrow::RecordBatch::Make(arrow::schema(std::move(fields), std::move(metadata)), rows,
                                    std::move(data));
  }
};

/// Rows whose value in `column` cannot be conformed to the type, with the reason, in order.
std::vector<std::pair<int64_t, std::string>> find_misfits(const DataPtr& column,
                                                          const TypePtr& type);

/// Gives columns the types that `--column-type` declares, rejecting rows whose values do not fit.
/// Throws DataError, naming `input`, if no value of a column's type could.
void apply_column_types(Rows& rows, const Settings& settings, const std::string& input);

/// The text by which a valid value of any type but a nested one is an id.
std::string id_text(const arrow::ArrayData& ids, int64_t row);

}  // namespace shardsmith
