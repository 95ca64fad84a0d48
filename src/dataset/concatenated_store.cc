#include <map>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "columns/conform.h"
#include "columns/widen.h"
#include "dataset/staged_column.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

class ConcatenatedStore : public RowStore {
 public:
  explicit ConcatenatedStore(std::vector<StoreColumns> parts)
      : parts_(std::move(parts)), schema_(parts_[0].schema) {
    std::vector<int64_t> starts = {0};
    for (const StoreColumns& part : parts_) {
      schema_ = unify(schema_, part.schema, fmt::format("dataset {}", starts.size() - 1));
      if (part.store->size() > INT64_MAX - starts.back()) {
        throw UsageError("there are too many rows");
      }
      starts.push_back(starts.back() + part.store->size());
    }
    index_ = RowIndex(std::move(starts));
    for (const StoreColumns& part : parts_) {
      positions_.push_back(match_fields(part.schema->fields(), schema_->fields()));
    }
  }

  const SchemaPtr& schema() const override { return schema_; }
  int64_t size() const override { return index_.rows(); }

  std::string fingerprint() const override {
    Hasher hasher;
    for (const StoreColumns& part : parts_) hasher.add_item(projected_store(part)->fingerprint());
    return hasher.hex();
  }

  std::string place_of(int64_t row) const override {
    const size_t part = index_.find(row);
    return parts_[part].store->place_of(row - index_.start(part));
  }

  void add_origins(Origins& origins) const override {
    for (const StoreColumns& part : parts_) part.store->add_origins(origins);
  }

  bool has_mixture() const override {
    return std::ranges::any_of(parts_, [](auto& part) { return part.store->has_mixture(); });
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges,
                           std::span<const int> columns) const override {
    struct Share {
      std::vector<RowRange> ranges;
      int64_t rows = 0;
      int64_t position = 0;
    };
    const std::vector<RowIndex::Piece> pieces = index_.split(ranges);
    std::map<size_t, Share> shares;
    for (const auto [part, start, length] : pieces) {
      shares[part].ranges.push_back({start, start + length});
      shares[part].rows += length;
    }
    std::vector<StagedColumn> staged(columns.size());
    for (int64_t position = 0; auto& [part, share] : shares) {
      share.position = std::exchange(position, position + share.rows);
      stage(part, share.ranges, share.rows, columns, staged);
    }
    std::vector<std::vector<Run>> runs(columns.size());
    for (const auto [part, start, length] : pieces) {
      for (size_t i = 0; i < columns.size(); ++i) {
        staged[i].locate(shares[part].position, length, runs[i]);
      }
      shares[part].position += length;
    }
    std::vector<Chunks> result(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      result[i] = gather_chunks(schema_->field(columns[i])->type(), runs[i]);
    }
    return result;
  }

 private:
  void stage(size_t part, std::span<const RowRange> ranges, int64_t rows,
             std::span<const int> columns, std::vector<StagedColumn>& staged) const {
    std::vector<int> present;
    for (const int column : columns) {
      if (positions_[part][column] >= 0) {
        present.push_back(parts_[part].columns[positions_[part][column]]);
      }
    }
    std::vector<Chunks> found = parts_[part].store->read(ranges, present);
    auto next = found.begin();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (positions_[part][columns[i]] < 0) {
        staged[i].add_nulls(rows);
        continue;
      }
      const arrow::Field& field = *schema_->field(columns[i]);
      try {
        for (DataPtr& chunk : *next) chunk = conform(chunk, field.type());
      } catch (const DataError& error) {
        fail<DataError>("dataset {}: in column '{}', {}", part, printable(field.name()),
                        error.what());
      }
      staged[i].add(*next++);
    }
  }

  std::vector<StoreColumns> parts_;
  SchemaPtr schema_;
  RowIndex index_;
  /// For each part, where it has each of our columns, or -1.
  std::vector<std::vector<int>> positions_;
};

}  // namespace

SchemaPtr unify(const SchemaPtr& earlier, const SchemaPtr& later, const std::string& name) {
  try {
    return widen(earlier, later);
  } catch (const TypeConflict& conflict) {
    fail<DataError>("{}: column '{}' is {} there, and {} before{}{}", name,
                    printable(conflict.dotted_path()), printable(conflict.later),
                    printable(conflict.earlier), conflict.remark.empty() ? "" : ". ",
                    conflict.remark);
  }
}

StorePtr concatenated_store(std::vector<StoreColumns> parts) {
  return std::make_shared<ConcatenatedStore>(std::move(parts));
}

}  // namespace shardsmith
