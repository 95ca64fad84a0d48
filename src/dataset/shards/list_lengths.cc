// Lengths that have to be decoded are measured, and cached, a block at a time. A block is the
// groups of a shard that start within one span of rows.

#include <algorithm>
#include <array>
#include <map>

#include "base/hash.h"
#include "columns/conform.h"
#include "dataset/shards/reading.h"
#include "formats/arrow_ipc/mapped_runs.h"
#include "io/disk_cache.h"

namespace shardsmith {
namespace {

using Lengths = std::vector<int32_t>;

constexpr int64_t kLengthSpanRows = io::DiskCache::kBlockBytes / sizeof(int32_t) / 2;

struct LengthBlock {
  const OpenShard* shard;
  size_t first_group;
  size_t end_group;
  std::shared_ptr<const Lengths> lengths;

  static LengthBlock around(const GroupRows& rows) {
    const std::vector<int64_t>& starts = rows.shard->file->groups().starts();
    const auto group_from = [&](int64_t row) -> size_t {
      return std::lower_bound(starts.begin(), starts.end() - 1, row) - starts.begin();
    };
    const int64_t span = starts[rows.group] / kLengthSpanRows * kLengthSpanRows;
    return {rows.shard, group_from(span), group_from(span + kLengthSpanRows)};
  }

  int64_t offset_of(size_t group) const {
    return shard->file->groups().start(group) - shard->file->groups().start(first_group);
  }
  int64_t first_row() const { return shard->first_row + shard->file->groups().start(first_group); }
  int64_t key(int column) const {
    const std::array<int64_t, 2> numbers = {first_row(), column};
    return static_cast<int64_t>(hash64(bytes_of(std::span(numbers))));
  }
  std::string name(int column) const {
    return fmt::format("lengths {} {} {}", shard->columns[column], first_group, shard->identity);
  }
};

bool holds_lists(const OpenShard& shard, int column) {
  const int own = shard.columns[column];
  return own >= 0 && is_integer_list(*shard.file->schema()->field(own)->type());
}

// A shard may hold the column as nulls, or in a type that only conforms to lists of integers.
Lengths group_lengths(const OpenShard& shard, size_t group, int column, const TypePtr& type) {
  const int own = shard.columns[column];
  if (holds_lists(shard, column)) return shard.file->list_lengths(group, own);
  const RowRange all{0, shard.file->groups().start(group + 1) - shard.file->groups().start(group)};
  if (own < 0) return Lengths(all.end);
  Lengths lengths;
  for (const ShardFile::Work& work : shard.file->decode(group, own, {&all, 1})) {
    for (const DataPtr& stored : work.run()) {
      const DataPtr lists = conform(stored, type);
      append_list_lengths({lists.get(), 0, lists->length}, lengths);
    }
  }
  return lengths;
}

void measure_blocks(const OpenShards& shards, std::map<int64_t, LengthBlock>& blocks, int column,
                    const CacheShare& kept) {
  struct Job {
    const LengthBlock* block;
    size_t group;
    Lengths lengths;
  };
  std::vector<Job> jobs;
  const auto disk = io::DiskCache::from_environment();
  for (auto& [row, block] : blocks) {
    block.lengths = kept.find<Lengths>(block.key(column));
    if (block.lengths) continue;
    if (disk && !block.shard->identity.empty()) {
      const auto found = std::make_shared<Lengths>(block.offset_of(block.end_group));
      if (disk->find(block.name(column),
                     {reinterpret_cast<char*>(found->data()), 4 * found->size()})) {
        kept.put(block.key(column), block.lengths = found, 4 * std::ssize(*found));
        continue;
      }
    }
    for (size_t group = block.first_group; group < block.end_group; ++group) {
      if (block.offset_of(group) < block.offset_of(group + 1)) jobs.push_back({&block, group});
    }
  }
  const TypePtr& type = shards.catalog().schema->field(column)->type();
  parallel_for(jobs.size(), shards.threads_for(std::ssize(jobs), {}), [&](size_t i) {
    const OpenShard& shard = *jobs[i].block->shard;
    jobs[i].lengths =
        shard.naming_errors([&] { return group_lengths(shard, jobs[i].group, column, type); });
  });
  auto job = jobs.begin();
  for (auto& [row, block] : blocks) {
    if (block.lengths) continue;
    const auto all = std::make_shared<Lengths>();
    for (; job != jobs.end() && job->block == &block; ++job) {
      all->insert(all->end(), job->lengths.begin(), job->lengths.end());
    }
    if (std::ssize(*all) != block.offset_of(block.end_group)) {
      fail<DataError>("{} cannot be read: a column has other rows than are listed",
                      block.shard->name);
    }
    kept.put(block.key(column), block.lengths = all, 4 * std::ssize(*all));
    if (disk && !block.shard->identity.empty())
      disk->put(block.name(column), bytes_of(std::span(*all)));
  }
}

}  // namespace

void read_list_lengths(const OpenShards& shards, std::span<const RowRange> ranges, int column,
                       const CacheShare& kept, std::vector<int32_t>& lengths) {
  shards.locate(ranges, {}, [&](std::vector<GroupRows>& pieces) {
    const auto has_offsets = [&](const GroupRows& piece) {
      return piece.in_place != nullptr && piece.shard->columns[column] >= 0;
    };
    io::read_ahead(pieces.size(), [&](io::MappedReads& reads) {
      if (shards.catalog().format != "arrow") return;
      read_indexes(pieces, {&column, 1}, reads);
      for (size_t i = 0; i < pieces.size(); i += reads.step()) {
        if (has_offsets(pieces[i])) add_own_buffers(pieces[i].run_of(column), reads);
      }
    });
    std::map<int64_t, LengthBlock> blocks;
    for (GroupRows& piece : pieces) {
      piece.find_in_place();
      if (has_offsets(piece)) continue;
      const LengthBlock block = LengthBlock::around(piece);
      blocks.try_emplace(piece.position = block.first_row(), block);
    }
    if (!blocks.empty()) measure_blocks(shards, blocks, column, kept);
    for (const GroupRows& piece : pieces) {
      if (has_offsets(piece)) {
        piece.shard->naming_errors([&] { append_list_lengths(piece.run_of(column), lengths); });
        continue;
      }
      const LengthBlock& block = blocks.at(piece.position);
      const auto first = block.lengths->begin() + block.offset_of(piece.group) + piece.start;
      lengths.insert(lengths.end(), first, first + piece.length);
    }
  });
}

}  // namespace shardsmith
