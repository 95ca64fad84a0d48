#include "dataset/shards/open_shards.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

#include "columns/conform.h"

namespace shardsmith {
namespace {

// Beside the cache, one read holds no more than a sixteenth of the maps that Linux allows.
constexpr size_t kMostHeldShards = 4096;

void add_group_rows(const OpenShard& shard, int64_t begin, int64_t end,
                    std::vector<GroupRows>& found) {
  const RowIndex& groups = shard.file->groups();
  for (size_t group = groups.find(begin); begin < end; ++group) {
    const int64_t length = std::min(end, groups.start(group + 1)) - begin;
    if (length > 0) found.push_back({&shard, group, begin - groups.start(group), length});
    begin += length;
  }
}

}  // namespace

void read_indexes(std::span<GroupRows> rows, std::span<const int> columns, io::MappedReads& reads) {
  std::set<std::pair<const OpenShard*, size_t>> groups;
  for (size_t i = 0; i < rows.size(); i += reads.step())
    groups.emplace(rows[i].shard, rows[i].group);
  std::vector<int> own;
  for (int round = 0; round < ShardFile::kIndexRounds; ++round, reads.wait()) {
    for (const auto& [shard, group] : groups) {
      own.clear();
      for (const int column : columns) {
        if (shard->columns[column] >= 0) own.push_back(shard->columns[column]);
      }
      shard->file->add_index(group, own, round, reads);
    }
  }
  for (size_t i = 0; i < rows.size(); i += reads.step()) rows[i].find_in_place();
}

OpenShards::OpenShards(Catalog catalog) : catalog_(std::move(catalog)) {
  std::vector<int64_t> starts = {0};
  for (const ShardEntry& shard : catalog_.shards) {
    if (shard.rows > INT64_MAX - starts.back()) {
      fail<DataError>("{} claims too many rows", catalog_.name);
    }
    starts.push_back(starts.back() + shard.rows);
  }
  index_ = RowIndex(std::move(starts));
}

ShardPtr OpenShards::get(size_t number) const {
  const ShardPtr found = open_.find<OpenShard>(static_cast<int64_t>(number));
  return found ? found : open_shard(number);
}

ShardPtr OpenShards::open_shard(size_t number) const {
  const ShardEntry& entry = catalog_.shards[number];
  const auto shard =
      std::make_shared<OpenShard>(OpenShard{index_.start(number), catalog_.name_of(entry)});
  try {
    const io::FileBytes contents = catalog_.map(entry);
    shard->identity = contents.identity();
    shard->naming_errors([&] {
      if (contents.size() != entry.bytes)
        fail<DataError>("it has {} bytes, not {}", contents.size(), entry.bytes);
      shard->file = open_shard_file(contents);
    });
  } catch (const NotFoundError&) {
    fail<NotFoundError>(
        "{} is missing. If the dataset was replaced after it was opened, open it again.",
        shard->name);
  }
  shard->naming_errors([&] {
    const arrow::FieldVector& fields = shard->file->schema()->fields();
    shard->columns = match_fields(fields, catalog_.schema->fields());
    const auto matched = std::ssize(shard->columns) - std::ranges::count(shard->columns, -1);
    if (shard->file->groups().rows() != entry.rows || matched != std::ssize(fields)) {
      throw DataError("its rows or columns are not those listed");
    }
    for (int i = 0; i < catalog_.schema->num_fields(); ++i) {
      const int own = shard->columns[i];
      if (own >= 0 && !fields[own]->type()->Equals(catalog_.schema->field(i)->type())) {
        shard->same_types = false;
      }
    }
  });
  open_.put(static_cast<int64_t>(number), shard, std::max(shard->file->memory(), kMapWeight));
  return shard;
}

Threads OpenShards::threads_for(int64_t worth, const ReadContext& context) const {
  if (catalog_.requests_in_flight > 1) return {catalog_.requests_in_flight, Threads::kBlockingIo};
  return worth < 2 ? 1 : static_cast<int>(std::min<int64_t>(thread_count(context.threads), worth));
}

void OpenShards::locate(std::span<const RowRange> ranges, const ReadContext& context,
                        const std::function<void(std::vector<GroupRows>&)>& use) const {
  constexpr int kOpensPerThread = 8;
  constexpr int kColdOpensAtOnce = 32;
  const std::vector<RowIndex::Piece> by_shard = index_.split(ranges);
  std::span<const RowIndex::Piece> rest = by_shard;
  do {
    std::unordered_map<size_t, ShardPtr> held;
    size_t count = 0;
    for (; count < rest.size() && held.size() < kMostHeldShards; ++count) {
      held.try_emplace(rest[count].part);
    }
    std::vector<std::pair<const size_t, ShardPtr>*> closed;
    for (auto& entry : held) {
      entry.second = open_.find<OpenShard>(static_cast<int64_t>(entry.first));
      if (!entry.second) closed.push_back(&entry);
    }
    if (!closed.empty()) {
      parallel_for(closed.size(),
                   io::has_waited_lately()
                       ? Threads(kColdOpensAtOnce, Threads::kBlockingIo)
                       : threads_for(std::ssize(closed) / kOpensPerThread, context),
                   [&](size_t i) { closed[i]->second = open_shard(closed[i]->first); });
    }
    std::vector<GroupRows> found;
    found.reserve(count);
    for (const auto [shard, start, length] : rest.first(count)) {
      heartbeat_at(found.size());
      add_group_rows(*held[shard], start, start + length, found);
    }
    use(found);
    rest = rest.subspan(count);
  } while (!rest.empty());
}

}  // namespace shardsmith
