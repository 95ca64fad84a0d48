#include "shardsmith/dataset.h"

#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "dataset/row_store.h"

namespace shardsmith {
namespace {

std::shared_ptr<arrow::Table> to_table(const SchemaPtr& schema,
                                       const std::vector<std::vector<DataPtr>>& columns,
                                       int64_t rows) {
  arrow::ChunkedArrayVector chunked;
  for (const std::vector<DataPtr>& column : columns) {
    arrow::ArrayVector chunks(column.size());
    std::ranges::transform(column, chunks.begin(), arrow::MakeArray);
    chunked.push_back(std::make_shared<arrow::ChunkedArray>(std::move(chunks)));
  }
  return arrow::Table::Make(schema, std::move(chunked), rows);
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const RowStore> store)
    : store_(std::move(store)),
      columns_(store_->schema()->num_fields()),
      schema_(store_->schema()) {
  std::iota(columns_.begin(), columns_.end(), 0);
}

int64_t Dataset::size() const { return store_->size(); }

Dataset Dataset::select_columns(const std::vector<std::string>& names) const {
  Dataset result = *this;
  result.columns_.clear();
  arrow::FieldVector fields;
  for (const std::string& name : names) {
    const std::vector<int> positions = schema_->GetAllFieldIndices(name);
    if (positions.empty()) {
      fail<UsageError>("there is no column '{}'. The columns are {}.", printable(name),
                       quoted_list(schema_->field_names()));
    }
    for (const int position : positions) {
      result.columns_.push_back(columns_[position]);
      fields.push_back(schema_->field(position));
    }
  }
  result.schema_ = arrow::schema(std::move(fields), schema_->metadata());
  return result;
}

std::shared_ptr<arrow::Table> Dataset::take(std::span<const int64_t> rows) const {
  const int64_t count = size();
  std::vector<RowRange> ranges;
  ranges.reserve(rows.size());
  for (const int64_t asked : rows) {
    if (asked < -count || asked >= count)
      fail<RangeError>("row {} is out of range for {} rows", asked, count);
    const int64_t row = asked < 0 ? asked + count : asked;
    if (!ranges.empty() && ranges.back().end == row) {
      ++ranges.back().end;
    } else {
      ranges.push_back({row, row + 1});
    }
  }
  return to_table(schema_, store_->read(ranges, columns_), std::ssize(rows));
}

std::shared_ptr<arrow::Table> Dataset::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || end < begin || end > size()) {
    fail<RangeError>("rows {}:{} are out of range for {} rows", begin, end, size());
  }
  const RowRange range{begin, end};
  return to_table(schema_, store_->read({&range, 1}, columns_), end - begin);
}

Dataset open(const std::string& path, const OpenOptions& options) {
  DatasetFolder folder(path);
  Manifest manifest = folder.manifest();
  if (manifest.format != "arrow") {
    fail<DataError>("{} has shards in the format '{}', which this shardsmith does not read",
                    folder.name(), printable(manifest.format));
  }
  const std::vector<std::string> splits = split_names(manifest);
  if (!options.split && splits.size() > 1) {
    fail<UsageError>("{} has several splits: {}. Name one.", folder.name(), quoted_list(splits));
  }
  if (options.split && std::ranges::count(splits, *options.split) == 0) {
    fail<UsageError>("{} has no split '{}'. It has {}.", folder.name(), printable(*options.split),
                     quoted_list(splits));
  }
  const std::string split = options.split.value_or(splits.empty() ? "" : splits[0]);
  const Dataset dataset(std::make_shared<RowStore>(std::move(folder), std::move(manifest), split));
  return options.columns ? dataset.select_columns(*options.columns) : dataset;
}

}  // namespace shardsmith
