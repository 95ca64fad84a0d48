#include "shardsmith/dataset.h"

#include <arrow/array/util.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "columns/features.h"
#include "dataset/dataset_folder.h"
#include "dataset/foreign_files.h"
#include "dataset/packed_rows.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

// Whether they are all datasets, and some have side files, which only a manifest pairs with shards.
bool has_added_columns(std::span<const std::string> paths) {
  const auto is_dataset = [](const std::string& path) {
    return DatasetFolder(path).holds_dataset();
  };
  const auto has_added = [](const std::string& path) {
    return !DatasetFolder(path).manifest().added.empty();
  };
  return std::ranges::all_of(paths, is_dataset) && std::ranges::any_of(paths, has_added);
}

StorePtr open_each(std::span<const std::string> paths, const OpenOptions& options) {
  class Versioned : public ForwardingStore {
   public:
    Versioned(StorePtr rows, std::string text)
        : ForwardingStore(std::move(rows)), version_(std::move(text)) {}
    std::string version() const override { return version_; }
    std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                             const ReadContext& context) const override {
      return source().read(ranges, columns, context);
    }

   private:
    std::string version_;
  };
  std::vector<Dataset> parts;
  std::string versions;
  for (const std::string& path : paths) {
    versions += parts.emplace_back(open(path, {.split = options.split})).version() + " ";
  }
  return std::make_shared<Versioned>(concat(parts).store(), versions);
}

StorePtr store_of(std::span<const std::string> paths, const OpenOptions& options) {
  if (!is_one_dataset(paths, options.config)) {
    if (options.revision) {
      fail<UsageError>("{} has no revisions, since it is not one dataset that shardsmith packed",
                       describe_paths(paths));
    }
    return has_added_columns(paths) && !options.config ? open_each(paths, options)
                                                       : open_files(paths, options);
  }
  return open_dataset(DatasetFolder(paths[0]), options);
}

}  // namespace

Dataset::Dataset(std::shared_ptr<const RowStore> store)
    : store_(std::move(store)), columns_(all_columns(*store_)), schema_(store_->schema()) {}

int64_t Dataset::size() const { return store_->size(); }

std::vector<std::string> Dataset::class_names(const std::string& column) const {
  auto columns = class_names_in(*schema_);
  if (const auto found = columns.find(column); found != columns.end()) {
    return std::move(found->second);
  }
  std::vector<std::string> others;
  others.reserve(columns.size());
  for (const auto& [name, classes] : columns) others.push_back(name);
  fail<UsageError>("there is no column '{}' with class names. {}", printable(column),
                   others.empty() ? "No column is a ClassLabel; `pack images --labels` makes one."
                                  : "Those that have them are " + quoted_list(others) + ".");
}

Dataset Dataset::select_columns(const std::vector<std::string>& names) const {
  Dataset result = *this;
  result.columns_.clear();
  arrow::FieldVector fields;
  for (const std::string& name : names) {
    const std::vector<int> positions = schema_->GetAllFieldIndices(name);
    if (positions.empty()) {
      fail<UsageError>("there is no column '{}'.{} The columns are {}.", printable(name),
                       did_you_mean(name, schema_->field_names()),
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
  return take(rows, {});
}

std::shared_ptr<arrow::Table> Dataset::take(std::span<const int64_t> rows,
                                            const ReadContext& context) const {
  std::vector<RowRange> ranges;
  ranges.reserve(rows.size());
  const int64_t count = size();
  for (const int64_t row : rows)
    append_row(ranges, row >= 0 && row < count ? row : checked_row(row));
  return to_table(schema_, store_->read(ranges, columns_, context), std::ssize(rows));
}

std::shared_ptr<arrow::Table> Dataset::slice(int64_t begin, int64_t end) const {
  if (begin < 0 || end < begin || end > size()) {
    fail<RangeError>("rows {}:{} are out of range for {} rows", begin, end, size());
  }
  const RowRange range{begin, end};
  return to_table(schema_, store_->read({&range, 1}, columns_, {}), end - begin);
}

int64_t Dataset::checked_row(int64_t row) const {
  const int64_t count = size();
  if (row < -count || row >= count)
    fail<RangeError>("row {} is out of range for {} rows", row, count);
  return row < 0 ? row + count : row;
}

std::string Dataset::version() const { return store_->version(); }
std::string Dataset::fingerprint() const { return store()->fingerprint(); }
std::string Dataset::place_of(int64_t row) const { return store_->place_of(checked_row(row)); }

std::vector<int64_t> Dataset::shard_rows() const {
  std::vector<int64_t> counts;
  for (const ShardSummary& shard : store_->shards()) counts.push_back(shard.rows);
  return counts;
}

std::vector<int64_t> Dataset::source_rows() const {
  std::vector<int64_t> rows(size());
  for (int64_t i = 0; i < size(); ++i) rows[i] = store_->source_row(i);
  return rows;
}

StorePtr Dataset::store() const {
  return schema_ == store_->schema() ? store_ : projected_store({store_, columns_, schema_});
}

Dataset open(const std::string& path, const OpenOptions& options) {
  return open({&path, 1}, options);
}

Dataset open(std::span<const std::string> paths, const OpenOptions& options) {
  const Dataset dataset(store_of(io::pinned(paths), options));
  if (options.version && *options.version != dataset.version()) {
    fail<DataError>("{} has changed since it was first opened", describe_paths(paths));
  }
  return options.columns ? dataset.select_columns(*options.columns) : dataset;
}

Dataset from_arrow(std::shared_ptr<arrow::Table> table) {
  if (const auto index = frame_index(*table->schema()); index && index->rows == table->num_rows()) {
    const auto column =
        std::make_shared<arrow::ChunkedArray>(arrow::MakeArray(index->column(0, index->rows)));
    table = unwrap(
        table->AddColumn(table->num_columns(), arrow::field(index->name, column->type()), column));
  }
  return Dataset(memory_store(std::move(table)));
}

Dataset concat(const std::vector<Dataset>& parts) {
  if (parts.empty()) throw UsageError("there is no dataset to concatenate");
  std::vector<StoreColumns> stores;
  stores.reserve(parts.size());
  for (const Dataset& part : parts) stores.push_back({part.store_, part.columns_, part.schema_});
  return Dataset(concatenated_store(std::move(stores)));
}

}  // namespace shardsmith
