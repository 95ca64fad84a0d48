#include "dataset/shard_store.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "dataset/shards/reading.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

class ShardStore : public RowStore {
 public:
  explicit ShardStore(Catalog catalog) : shards_(std::move(catalog)) {}

  const SchemaPtr& schema() const final { return catalog_.schema; }
  int64_t size() const final { return index_.rows(); }
  std::string version() const final { return catalog_.version; }

  std::string fingerprint() const final {
    Hasher hasher;
    for (const ShardEntry& shard : catalog_.shards) {
      hasher.add_number(shard.rows);
      hasher.add_item(shard.checksum);
    }
    if (!catalog_.find_blob) hasher.add(RowStore::fingerprint());
    return hasher.hex();
  }

  std::string place_of(int64_t row) const final {
    const size_t shard = index_.find(row);
    return fmt::format("row {} of {}", row - index_.start(shard),
                       catalog_.name_of(catalog_.shards[shard]));
  }

  void add_origins(Origins& origins) const final {
    Origins written;
    for (const ShardEntry& shard : catalog_.shards) {
      written.insert({io::parent_of(io::join(catalog_.folder, shard.path)), shard.split});
    }
    for (const auto& [folder, split] : written) origins.insert({io::canonical(folder), split});
  }

  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const final {
    // Shuffled rows are a fair sample of those to come, and weighing them would seek twice.
    const bool is_in_order = std::ranges::is_sorted(ranges, {}, &RowRange::begin) ||
                             std::ranges::is_sorted(ranges, std::greater(), &RowRange::begin);
    if (catalog_.is_remote || !is_in_order) return 0;
    int64_t bytes = 0;
    ShardPtr shard;
    for (const auto [number, start, length] : index_.split(ranges)) {
      if (!shard || shard->first_row != index_.start(number)) {
        shard = shards_.get(number);
      }
      const RowRange range{start, start + length};
      for (const RowIndex::Piece& piece : shard->file->groups().split({&range, 1})) {
        const RowRange rows{piece.start, piece.start + piece.length};
        for (const int column : columns) {
          const int own = shard->columns[column];
          const auto weight = [&] { return shard->file->decoded_bytes(piece.part, own, rows); };
          bytes += own < 0 ? 8 * piece.length : shard->naming_errors(weight);
          if (bytes > limit) return bytes;
        }
      }
    }
    return bytes;
  }

  std::vector<ShardSummary> shards() const final {
    std::vector<ShardSummary> all;
    all.reserve(catalog_.shards.size());
    for (const ShardEntry& shard : catalog_.shards) {
      all.push_back({io::join(catalog_.folder, shard.path), shard.rows, shard.tokens.value_or(-1),
                     shard.bytes});
    }
    return all;
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const final {
    return read_rows(shards_, ranges, columns, context);
  }

  std::vector<RowGroup> row_groups(RowRange rows, std::span<const int> columns) const final {
    // Our own shards have small pages, so their footers need not be read.
    if (catalog_.find_blob) return RowStore::row_groups(rows, columns);
    const std::vector<RowIndex::Piece> touched = index_.split({&rows, 1});
    std::vector<std::vector<RowGroup>> of_shards(touched.size());
    parallel_for(touched.size(), shards_.threads_for(std::ssize(touched), {}), [&](size_t i) {
      const ShardPtr shard = shards_.get(touched[i].part);
      const RowRange within{touched[i].start, touched[i].start + touched[i].length};
      for (const RowIndex::Piece& piece : shard->file->groups().split({&within, 1})) {
        of_shards[i].push_back(
            shard->naming_errors([&] { return weigh_group(*shard, piece.part, columns); }));
      }
    });
    std::vector<RowGroup> groups;
    for (const auto& some : of_shards) groups.insert(groups.end(), some.begin(), some.end());
    return groups;
  }

  bool has_list_offsets() const final {
    return catalog_.format == "arrow" && catalog_.requests_in_flight == 1;
  }

  void list_lengths(std::span<const RowRange> ranges, int column,
                    std::vector<int32_t>& lengths) const final {
    read_list_lengths(shards_, ranges, column, lengths_, lengths);
  }

  void read_list_parts(std::span<const ListPart> parts, int column, const ReadContext& context,
                       const PartVisitor& take) const final {
    shardsmith::read_list_parts(shards_, parts, column, context, take);
  }

 private:
  static RowGroup weigh_group(const OpenShard& shard, size_t number, std::span<const int> columns) {
    const RowIndex& groups = shard.file->groups();
    RowGroup group{
        {shard.first_row + groups.start(number), shard.first_row + groups.start(number + 1)}};
    for (const int column : columns) {
      if (shard.columns[column] < 0) continue;
      const GroupCost cost = shard.file->cost(number, shard.columns[column]);
      group.bytes += cost.bytes;
      group.page_bytes += cost.page_bytes;
    }
    return group;
  }

  OpenShards shards_;
  const Catalog& catalog_ = shards_.catalog();
  const RowIndex& index_ = shards_.index();
  CacheShare lengths_;
};

}  // namespace

StorePtr shard_store(Catalog catalog) { return std::make_shared<ShardStore>(std::move(catalog)); }

}  // namespace shardsmith
