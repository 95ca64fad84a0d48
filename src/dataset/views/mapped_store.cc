#include <arrow/type.h>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "dataset/views/mixture.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

class ProjectedStore : public RowStore {
 public:
  explicit ProjectedStore(StoreColumns source) : source_(std::move(source)) {
    stack_on(*source_.store, 0);
  }

  const SchemaPtr& schema() const override { return source_.schema; }
  int64_t size() const override { return source_.store->size(); }
  std::string place_of(int64_t row) const override { return source_.store->place_of(row); }
  std::vector<ShardSummary> shards() const override { return source_.store->shards(); }
  void add_origins(Origins& origins) const override { source_.store->add_origins(origins); }
  bool has_mixture() const override { return source_.store->has_mixture(); }
  const Mixture* mixture() const override { return source_.store->mixture(); }

  std::string fingerprint() const override {
    return projected_fingerprint(source_.store->fingerprint(), source_.columns);
  }

  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    std::vector<int> theirs(columns.begin(), columns.end());
    for (int& column : theirs) column = source_.columns[column];
    return source_.store->decoded_bytes(ranges, theirs, limit);
  }

  std::shared_ptr<const Chunks> in_place(size_t shard, int column) const override {
    return source_.store->in_place(shard, source_.columns[column]);
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    std::vector<int> theirs;
    theirs.reserve(columns.size());
    for (const int column : columns) theirs.push_back(source_.columns[column]);
    return source_.store->read(ranges, theirs, context);
  }

 private:
  StoreColumns source_;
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
    std::vector<RowRange> theirs;
    for (const auto [begin, end] : ranges) {
      for (int64_t row = begin; row < end; ++row) append_row(theirs, row_of_(row));
    }
    return source_->decoded_bytes(theirs, columns, limit);
  }
  int64_t source_row(int64_t row) const override { return row_of_(row); }
  void add_origins(Origins& origins) const override { source_->add_origins(origins); }
  bool has_mixture() const override { return source_->has_mixture(); }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    std::vector<RowRange> theirs;
    for (uint64_t turn = 0; const auto [begin, end] : ranges) {
      for (int64_t row = begin; row < end; ++row, heartbeat_at(turn++))
        append_row(theirs, row_of_(row));
    }
    return source_->read(theirs, columns, context);
  }

 private:
  StorePtr source_;
  int64_t size_;
  std::function<int64_t(int64_t)> row_of_;
  std::function<std::string()> name_;
};

}  // namespace

StorePtr projected_store(StoreColumns source) {
  return std::make_shared<ProjectedStore>(std::move(source));
}

std::string projected_fingerprint(const std::string& of_store, std::span<const int> columns) {
  return checksum(of_store + std::string(bytes_of(columns)));
}

StorePtr mapped_store(StorePtr source, int64_t size, std::function<int64_t(int64_t)> row_of,
                      std::function<std::string()> name) {
  return std::make_shared<MappedStore>(std::move(source), size, std::move(row_of), std::move(name));
}

StorePtr listed_store(StorePtr source, int64_t size, std::function<int64_t(int64_t)> row_of) {
  const auto name = [size, row_of] {
    Hasher rows;
    for (int64_t i = 0; i < size; heartbeat_at(i++)) rows.add_number(row_of(i));
    return rows.hex();
  };
  return mapped_store(std::move(source), size, std::move(row_of), name);
}

StorePtr subset_store(StorePtr source, RowSet rows) {
  rows.finish();
  const auto kept = std::make_shared<const RowSet>(std::move(rows));
  return listed_store(std::move(source), kept->size(), [kept](int64_t i) { return (*kept)[i]; });
}

}  // namespace shardsmith
