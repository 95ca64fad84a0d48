// The views that choose and order one dataset's rows and columns.

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <utility>

#include "array/selection.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/permutation.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

class ProjectedStore : public ForwardingStore {
 public:
  explicit ProjectedStore(StoreColumns part)
      : ForwardingStore(std::move(part.store)),
        columns_(std::move(part.columns)),
        schema_(std::move(part.schema)) {
    stack_on(source(), 0);
  }

  const SchemaPtr& schema() const override { return schema_; }
  bool has_mixture() const override { return source().has_mixture(); }
  bool has_phases() const override { return source().has_phases(); }
  const Mixture* mixture() const override { return source().mixture(); }

  std::string fingerprint() const override {
    return projected_fingerprint(source().fingerprint(), columns_);
  }

  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    return source().decoded_bytes(ranges, theirs(columns), limit);
  }

  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    source().trace(ranges, theirs(columns), visit);
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    return source().read(ranges, theirs(columns), context);
  }

  Run run_in_memory(int64_t row, int column) const override {
    return source().run_in_memory(row, columns_[column]);
  }

 private:
  std::vector<int> theirs(std::span<const int> columns) const {
    std::vector<int> found(columns.begin(), columns.end());
    for (int& column : found) column = columns_[column];
    return found;
  }

  std::vector<int> columns_;
  SchemaPtr schema_;
};

// A loader finds the columns of a mix's sources by name.
class RenamedStore : public ProjectedStore {
 public:
  using ProjectedStore::ProjectedStore;
  const Mixture* mixture() const override { return nullptr; }
};

class MappedStore : public RowStore {
 public:
  MappedStore(StorePtr source, int64_t size, std::function<int64_t(int64_t)> row_of,
              std::function<std::string()> name)
      : source_(std::move(source)),
        size_(size),
        row_of_(std::move(row_of)),
        name_(std::move(name)) {
    stack_on(*source_, 1);
  }

  const SchemaPtr& schema() const override { return source_->schema(); }
  int64_t size() const override { return size_; }
  std::string fingerprint() const override { return checksum(source_->fingerprint() + name_()); }
  std::string place_of(int64_t row) const override { return source_->place_of(row_of_(row)); }
  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    return source_->decoded_bytes(theirs(ranges), columns, limit);
  }
  int64_t source_row(int64_t row) const override { return row_of_(row); }
  void add_origins(Origins& origins) const override { source_->add_origins(origins); }
  bool has_mixture() const override { return source_->has_mixture(); }
  bool has_phases() const override { return source_->has_phases(); }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    return source_->read(theirs(ranges), columns, context);
  }

  Run run_in_memory(int64_t row, int column) const override {
    const Run run = source_->run_in_memory(row_of_(row), column);
    return {run.array, run.start, 1};
  }

  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    constexpr size_t kRangesAtOnce = 1 << 16;
    std::vector<RowRange> found;
    for (uint64_t turn = 0; const auto [begin, end] : ranges) {
      for (int64_t row = begin; row < end; ++row, heartbeat_at(turn++)) {
        if (found.size() == kRangesAtOnce) source_->trace(std::exchange(found, {}), columns, visit);
        append_row(found, row_of_(row));
      }
    }
    source_->trace(found, columns, visit);
  }

 private:
  std::vector<RowRange> theirs(std::span<const RowRange> ranges) const {
    std::vector<RowRange> found;
    for (uint64_t turn = 0; const auto [begin, end] : ranges) {
      for (int64_t row = begin; row < end; ++row, heartbeat_at(turn++))
        append_row(found, row_of_(row));
    }
    return found;
  }

  StorePtr source_;
  int64_t size_;
  std::function<int64_t(int64_t)> row_of_;
  std::function<std::string()> name_;
};

// Its fingerprint follows from the rows alone, however they were chosen.
StorePtr listed_store(StorePtr source, int64_t size, std::function<int64_t(int64_t)> row_of) {
  const auto name = [size, row_of] {
    Hasher rows;
    for (int64_t i = 0; i < size; heartbeat_at(i++)) rows.add_number(row_of(i));
    return rows.hex();
  };
  return mapped_store(std::move(source), size, std::move(row_of), name);
}

}  // namespace

StorePtr projected_store(StoreColumns source) {
  return std::make_shared<ProjectedStore>(std::move(source));
}

StorePtr renamed_store(StoreColumns source) {
  return std::make_shared<RenamedStore>(std::move(source));
}

std::string projected_fingerprint(const std::string& of_store, std::span<const int> columns) {
  return checksum(of_store + std::string(bytes_of(columns)));
}

StorePtr mapped_store(StorePtr source, int64_t size, std::function<int64_t(int64_t)> row_of,
                      std::function<std::string()> name) {
  return std::make_shared<MappedStore>(std::move(source), size, std::move(row_of), std::move(name));
}

StorePtr subset_store(StorePtr source, RowSet rows) {
  rows.finish();
  const auto kept = std::make_shared<const RowSet>(std::move(rows));
  return listed_store(std::move(source), kept->size(), [kept](int64_t i) { return (*kept)[i]; });
}

void scan_rows(const Dataset& rows, const std::function<void(int64_t, const BatchPtr&)>& visit) {
  const auto batches = rows.batches();
  int64_t first = 0;
  while (const BatchPtr batch = unwrap(batches->Next())) {
    heartbeat();
    visit(std::exchange(first, first + batch->num_rows()), batch);
  }
}

Dataset Dataset::select(std::vector<int64_t> rows) const {
  for (int64_t& row : rows) row = checked_row(row);
  const auto kept = std::make_shared<const std::vector<int64_t>>(std::move(rows));
  return Dataset(
      listed_store(store(), std::ssize(*kept), [kept](int64_t i) { return (*kept)[i]; }));
}

Dataset Dataset::select(const Slice& rows) const {
  const SliceRange range = range_of(rows, size());
  return Dataset(mapped_store(
      store(), range.count, [range](int64_t i) { return range.start + (i * range.step); },
      [range] { return fmt::format("slice {} {} {}", range.start, range.step, range.count); }));
}

Dataset Dataset::shuffle(uint64_t seed) const {
  return Dataset(mapped_store(store(), size(), Permutation(size(), seed),
                              [seed] { return fmt::format("shuffle {}", seed); }));
}

Dataset Dataset::filter(const std::vector<std::string>& columns, const RowTest& test) const {
  RowSet kept;
  scan_rows(select_columns(columns), [&](int64_t first, const BatchPtr& batch) {
    const std::shared_ptr<arrow::Array> answers = test(batch);
    if (answers->type_id() != arrow::Type::BOOL || answers->length() != batch->num_rows()) {
      fail<UsageError>("a filter must give true or false for each row, not {}",
                       answers->type()->ToString());
    }
    const auto& keeps = static_cast<const arrow::BooleanArray&>(*answers);
    for (int64_t row = 0; row < keeps.length(); ++row) {
      if (keeps.IsValid(row) && keeps.Value(row)) kept.add(first + row);
    }
  });
  return Dataset(subset_store(store(), std::move(kept)));
}

}  // namespace shardsmith
