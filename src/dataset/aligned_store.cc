#include <algorithm>

#include "base/hash.h"
#include "columns/tokens.h"
#include "dataset/packed_rows.h"

namespace shardsmith {
namespace {

class AlignedStore : public ForwardingStore {
 public:
  AlignedStore(std::vector<StorePtr> parts, SchemaPtr schema)
      : ForwardingStore(parts.at(0)), parts_(std::move(parts)), schema_(std::move(schema)) {
    for (size_t part = 0; part < parts_.size(); ++part) {
      for (const int column : all_columns(*parts_[part])) places_.push_back({part, column});
    }
  }

  const SchemaPtr& schema() const override { return schema_; }

  std::string fingerprint() const override {
    Hasher hasher;
    for (const StorePtr& part : parts_) hasher.add_item(part->fingerprint());
    return hasher.hex();
  }

  // The shards' counts of tokens could be taken for those of an added column.
  std::vector<ShardSummary> shards() const override {
    std::vector<ShardSummary> all = source().shards();
    const auto has_ids = [](const StorePtr& part) { return find_id_column(*part->schema()) >= 0; };
    if (std::any_of(parts_.begin() + 1, parts_.end(), has_ids)) {
      for (ShardSummary& shard : all) shard.tokens = -1;
    }
    return all;
  }

  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    int64_t bytes = 0;
    for (size_t part = 0; part < parts_.size(); ++part) {
      const std::vector<int> own = columns_in(part, columns);
      if (!own.empty()) bytes += parts_[part]->decoded_bytes(ranges, own, limit);
    }
    return bytes;
  }

  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    size_t part = columns.empty() ? 0 : parts_.size();
    for (const int column : columns) part = std::min(part, places_[column].part);
    parts_[part]->trace(ranges, columns_in(part, columns), visit);
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    std::vector<Chunks> result(columns.size());
    for (size_t part = 0; part < parts_.size(); ++part) {
      const std::vector<int> own = columns_in(part, columns);
      if (own.empty()) continue;
      std::vector<Chunks> found = parts_[part]->read(ranges, own, context);
      for (size_t i = 0, next = 0; i < columns.size(); ++i) {
        if (places_[columns[i]].part == part) result[i] = std::move(found[next++]);
      }
    }
    return result;
  }

 private:
  struct Place {
    size_t part;
    int column;
  };

  std::vector<int> columns_in(size_t part, std::span<const int> columns) const {
    std::vector<int> own;
    for (const int column : columns) {
      if (places_[column].part == part) own.push_back(places_[column].column);
    }
    return own;
  }

  std::vector<StorePtr> parts_;
  SchemaPtr schema_;
  std::vector<Place> places_;
};

}  // namespace

StorePtr aligned_store(std::vector<StorePtr> parts, SchemaPtr schema) {
  return std::make_shared<AlignedStore>(std::move(parts), std::move(schema));
}

}  // namespace shardsmith
