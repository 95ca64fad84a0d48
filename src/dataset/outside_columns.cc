#include "dataset/outside_columns.h"

#include <algorithm>
#include <map>
#include <utility>

#include "columns/builders.h"
#include "columns/conform.h"
#include "dataset/staged_column.h"

namespace shardsmith {
namespace {

class OutsideStore : public ForwardingStore {
 public:
  OutsideStore(StorePtr rows, std::vector<OutsideValues> values, const arrow::FieldVector& outside)
      : ForwardingStore(std::move(rows)),
        values_(std::move(values)),
        stored_columns_(source().schema()->num_fields()) {
    std::vector<int64_t> starts = {0};
    for (const ShardSummary& shard : shards()) starts.push_back(starts.back() + shard.rows);
    index_ = RowIndex(std::move(starts));
    arrow::FieldVector fields = source().schema()->fields();
    for (const FieldPtr& field : outside) {
      auto column = std::ranges::find(fields, field->name(), &arrow::Field::name);
      if (column == fields.end()) column = fields.insert(column, field);
      outside_[static_cast<int>(column - fields.begin())] = field;
    }
    schema_ = arrow::schema(std::move(fields), source().schema()->metadata());
  }

  const SchemaPtr& schema() const override { return schema_; }

  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    std::vector<int> stored(columns.begin(), columns.end());
    std::erase_if(stored, [&](int column) { return outside_.contains(column); });
    source().trace(ranges, stored, visit);
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    std::vector<int> stored(columns.begin(), columns.end());
    std::erase_if(stored, [&](int column) { return column >= stored_columns_; });
    std::vector<Chunks> found =
        stored.empty() ? std::vector<Chunks>() : source().read(ranges, stored, context);
    const std::vector<RowIndex::Piece> pieces = index_.split(ranges);
    std::vector<Chunks> result;
    auto next = found.begin();
    for (const int column : columns) {
      Chunks own = column < stored_columns_ ? std::move(*next++) : Chunks();
      result.push_back(outside_.contains(column) ? filled(column, own, pieces) : std::move(own));
    }
    return result;
  }

 private:
  // Some files may have the column themselves.
  Chunks filled(int column, const Chunks& own, std::span<const RowIndex::Piece> pieces) const {
    const arrow::Field& field = *outside_.at(column);
    const TypePtr& type = schema_->field(column)->type();
    const bool is_index = field.type()->id() == arrow::Type::INT64;
    std::vector<const Partition*> partitions;
    ValueColumn<int64_t> numbers;
    std::vector<bool> is_outside;
    for (const auto [shard, start, length] : pieces) {
      const auto& [partition, index] = values_[shard];
      const bool has_index = index && index->name == field.name();
      is_outside.push_back(own.empty() || has_index ||
                           find_value(partition, field.name()) != nullptr);
      for (int64_t row = start; row < start + length; ++row) {
        if (!is_index) {
          partitions.push_back(&partition);
        } else if (index && has_index) {
          numbers.append(index->at(row));
        } else {
          numbers.append_null();
        }
      }
    }
    const DataPtr made = conform(
        is_index ? numbers.finish(arrow::int64()) : partition_column(field, partitions), type);
    if (own.empty()) return {made};
    StagedColumn staged;
    staged.add(own);
    std::vector<Run> runs;
    for (int64_t i = 0, position = 0; i < std::ssize(pieces); position += pieces[i++].length) {
      is_outside[i] ? append_run(runs, {made.get(), position, pieces[i].length})
                    : staged.locate(position, pieces[i].length, runs);
    }
    return gather_chunks(type, runs);
  }

  std::vector<OutsideValues> values_;
  int stored_columns_;
  RowIndex index_;
  /// By column. An index is int64, and a partition value is not.
  std::map<int, FieldPtr> outside_;
  SchemaPtr schema_;
};

}  // namespace

StorePtr with_outside_columns(StorePtr rows, std::vector<OutsideValues> values,
                              const arrow::FieldVector& partition_fields) {
  arrow::FieldVector fields;
  for (const OutsideValues& shard : values) {
    if (shard.index && std::ranges::count(fields, shard.index->name, &arrow::Field::name) == 0) {
      fields.push_back(arrow::field(shard.index->name, arrow::int64()));
    }
  }
  for (const FieldPtr& field : partition_fields) {
    const auto has_it = [&](const OutsideValues& shard) {
      return find_value(shard.partition, field->name()) != nullptr;
    };
    if (std::ranges::any_of(values, has_it)) fields.push_back(field);
  }
  if (fields.empty()) return rows;
  return std::make_shared<OutsideStore>(std::move(rows), std::move(values), fields);
}

}  // namespace shardsmith
