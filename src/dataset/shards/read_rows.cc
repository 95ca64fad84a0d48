// Rows that lie in place in a map are copied straight from there. The others are sorted, decoded
// once each in parallel, and then copied in order.

#include <arrow/type_traits.h>

#include <algorithm>
#include <utility>

#include "columns/conform.h"
#include "dataset/shards/reading.h"
#include "dataset/staged_column.h"
#include "formats/arrow_ipc/mapped_runs.h"

namespace shardsmith {
namespace {

constexpr int64_t kCostPerThread = 400 << 10;

// The rows of one group that have to be decoded.
struct Wanted {
  const OpenShard* shard;
  size_t group;
  std::vector<RowRange> ranges;
  int64_t rows = 0;
};

// A great many are first parted around their median, so that there are heartbeats.
void sort_by_row(std::span<std::pair<int64_t, GroupRows*>> order) {
  const auto row = &std::pair<int64_t, GroupRows*>::first;
  if (order.size() < 1 << 20) return static_cast<void>(std::ranges::sort(order, {}, row));
  const size_t half = order.size() / 2;
  std::ranges::nth_element(order, order.begin() + half, {}, row);
  for (const auto part : {order.first(half), order.subspan(half)}) {
    heartbeat();
    sort_by_row(part);
  }
}

// Sorts and merges the pieces that are not in place, and tells each its position in that order.
std::vector<Wanted> plan_decoding(std::vector<GroupRows>& pieces) {
  std::vector<std::pair<int64_t, GroupRows*>> order;
  for (GroupRows& piece : pieces) {
    if (piece.in_place != nullptr) continue;
    heartbeat_at(order.size());
    order.emplace_back(
        piece.shard->first_row + piece.shard->file->groups().start(piece.group) + piece.start,
        &piece);
  }
  sort_by_row(order);
  std::vector<Wanted> groups;
  int64_t staged = 0;
  for (const auto& [row, piece] : order) {
    if (groups.empty() || groups.back().shard != piece->shard ||
        groups.back().group != piece->group) {
      groups.push_back({piece->shard, piece->group});
    }
    std::vector<RowRange>& ranges = groups.back().ranges;
    if (ranges.empty() || ranges.back().end < piece->start) {
      ranges.push_back({piece->start, piece->start});
    }
    piece->position = staged - (ranges.back().end - piece->start);
    const int64_t more = std::max<int64_t>(piece->start + piece->length - ranges.back().end, 0);
    ranges.back().end += more;
    groups.back().rows += more;
    staged += more;
  }
  return groups;
}

// Large strings are copied on several threads, each into an array of its own.
Chunks copy_runs(const TypePtr& type, std::span<const Run> runs, int threads) {
  constexpr int64_t kBytesPerPart = 4 << 20;
  size_t parts = 1;
  if (arrow::is_base_binary_like(type->id()) && runs.size() > 1 && runs[0].array != nullptr) {
    const int64_t guess = std::ssize(bytes_at(*runs[0].array, runs[0].start)) * std::ssize(runs);
    parts = std::clamp<size_t>(guess / kBytesPerPart, 1, runs.size());
  }
  if (parts == 1) return gather_chunks(type, runs);
  std::vector<Chunks> copies(parts);
  parallel_for(parts, threads, [&](size_t i) {
    const size_t begin = runs.size() * i / parts;
    copies[i] = gather_chunks(type, runs.subspan(begin, (runs.size() * (i + 1) / parts) - begin));
  });
  Chunks chunks;
  for (const Chunks& copy : copies) chunks.insert(chunks.end(), copy.begin(), copy.end());
  return chunks;
}

// Large strings that were just decoded are handed over as they are, an array for each run.
bool are_worth_sharing(const TypePtr& type, std::span<const Run> runs) {
  constexpr int64_t kLarge = 32 << 10;
  return arrow::is_base_binary_like(type->id()) && !runs.empty() &&
         std::ranges::all_of(runs, [](const Run& run) {
           return run.array != nullptr && run.array->buffers[2] &&
                  run.array->buffers[2]->size() >= kLarge * run.array->length;
         });
}

// Each row becomes an array of its own. Only its offsets are new.
Chunks share_rows(const TypePtr& type, std::span<const Run> runs) {
  Chunks rows;
  for (const Run& run : runs) {
    for (int64_t row = run.start; row < run.start + run.length; ++row) {
      if (!is_valid(*run.array, row)) return gather_chunks(type, runs);
      const auto* const offsets = run.array->GetValues<int32_t>(1) + row;
      const auto bytes = arrow::SliceBufferSafe(run.array->buffers[2], offsets[0],
                                                int64_t{offsets[1]} - offsets[0]);
      if (!bytes.ok()) return gather_chunks(type, runs);
      const BufferPtr own =
          arrow::Buffer::FromVector(std::vector<int32_t>{0, offsets[1] - offsets[0]});
      rows.push_back(arrow::ArrayData::Make(type, 1, {nullptr, own, *bytes}, 0));
      io::touch_pages(std::string_view(**bytes));
    }
  }
  return rows;
}

// Long runs that are just what was decoded need no second copy, if many arrays will do.
bool are_whole_arrays(std::span<const Run> runs) {
  constexpr int64_t kLong = 64;
  int64_t rows = 0;
  for (const Run& run : runs) {
    if (run.array == nullptr || run.length != run.array->length) return false;
    rows += run.length;
  }
  return !runs.empty() && rows >= kLong * std::ssize(runs);
}

std::vector<StagedColumn> decode_groups(const OpenShards& shards, const std::vector<Wanted>& groups,
                                        std::span<const int> columns, const ReadContext& context) {
  struct Job {
    const Wanted* group;
    size_t column;
    ShardFile::Work work;
    Chunks arrays;
  };
  // Cutting the work loads page indexes and dictionaries, which is itself worth the cores.
  std::vector<std::vector<ShardFile::Work>> works(groups.size() * columns.size());
  const auto cut = [&](size_t i) {
    const auto& [shard, group, ranges, rows] = groups[i / columns.size()];
    const int own = shard->columns[columns[i % columns.size()]];
    works[i] = own < 0
                   ? std::vector<ShardFile::Work>(1)
                   : shard->naming_errors([&] { return shard->file->decode(group, own, ranges); });
  };
  parallel_for(works.size(),
               shards.catalog().requests_in_flight > 1
                   ? shards.threads_for(0, context)
                   : Threads(context.threads, Threads::kWhenSlow),
               cut);
  std::vector<Job> jobs;
  int64_t cost = 0;
  for (size_t i = 0; i < works.size(); ++i) {
    for (ShardFile::Work& work : works[i]) {
      cost += std::min<int64_t>(work.cost, INT32_MAX);
      jobs.push_back({&groups[i / columns.size()], i % columns.size(), std::move(work)});
    }
  }
  io::read_ahead(jobs.size(), [&](io::MappedReads& reads) {
    for (size_t i = 0; i < jobs.size(); i += reads.step()) {
      if (jobs[i].work.add_pages) jobs[i].work.add_pages(reads);
    }
  });
  parallel_for(jobs.size(), shards.threads_for(cost / kCostPerThread, context), [&](size_t i) {
    Job& job = jobs[i];
    if (!job.work.run) return;
    job.group->shard->naming_errors([&] {
      job.arrays = job.work.run();
      for (DataPtr& array : job.arrays) {
        array = conform(array, shards.catalog().schema->field(columns[job.column])->type());
      }
    });
  });
  std::vector<StagedColumn> staged(columns.size());
  for (const Job& job : jobs) {
    job.work.run ? staged[job.column].add(job.arrays)
                 : staged[job.column].add_nulls(job.group->rows);
  }
  return staged;
}

void blame_shard(const std::vector<GroupRows>& pieces, int column, const TypePtr& type) {
  for (const GroupRows& piece : pieces) {
    if (piece.in_place == nullptr) continue;
    const Run run = piece.run_of(column);
    piece.shard->naming_errors([&] { gather_chunks(type, {&run, 1}); });
  }
}

void read_in_place_ahead(std::vector<GroupRows>& pieces, std::span<const int> columns) {
  io::read_ahead(pieces.size(), [&](io::MappedReads& reads) {
    read_indexes(pieces, columns, reads);
    std::vector<Run> runs;
    for (size_t i = 0; i < pieces.size(); i += reads.step()) {
      if (pieces[i].in_place == nullptr) continue;
      for (const int column : columns) runs.push_back(pieces[i].run_of(column));
    }
    add_runs(std::move(runs), reads);
  });
}

void copy_out(const OpenShards& shards, std::vector<GroupRows>& pieces,
              std::span<const int> columns, const ReadContext& context,
              std::vector<Chunks>& result) {
  read_in_place_ahead(pieces, columns);
  for (GroupRows& piece : pieces) piece.find_in_place();
  const std::vector<Wanted> groups = plan_decoding(pieces);
  const std::vector<StagedColumn> staged = groups.empty()
                                               ? std::vector<StagedColumn>()
                                               : decode_groups(shards, groups, columns, context);
  const bool all_staged = std::ranges::none_of(
      pieces, [](const GroupRows& piece) { return piece.in_place != nullptr; });
  std::vector<Run> runs;
  runs.reserve(pieces.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    if (pieces.size() > 1) heartbeat();
    runs.clear();
    for (const GroupRows& piece : pieces) {
      heartbeat_at(runs.size());
      if (piece.in_place != nullptr) runs.push_back(piece.run_of(columns[i]));
      if (piece.in_place == nullptr) staged[i].locate(piece.position, piece.length, runs);
    }
    const TypePtr& type = shards.catalog().schema->field(columns[i])->type();
    if (all_staged && (are_worth_sharing(type, runs) ||
                       (context.keeps_decoded_arrays && are_whole_arrays(runs)))) {
      for (const Run& run : runs) result[i].push_back(run.array->Slice(run.start, run.length));
      continue;
    }
    try {
      const bool shares = context.shares_large_values && type->id() == arrow::Type::BINARY &&
                          are_worth_sharing(type, runs);
      for (DataPtr& chunk :
           shares ? share_rows(type, runs) : copy_runs(type, runs, context.threads))
        result[i].push_back(std::move(chunk));
    } catch (const DataError&) {
      blame_shard(pieces, columns[i], type);
      throw;
    }
  }
}

}  // namespace

std::vector<Chunks> read_rows(const OpenShards& shards, std::span<const RowRange> ranges,
                              std::span<const int> columns, const ReadContext& context) {
  std::vector<Chunks> result(columns.size());
  const auto copy = [&](std::vector<GroupRows>& pieces) {
    copy_out(shards, pieces, columns, context, result);
  };
  shards.locate(ranges, context, std::cref(copy));
  return result;
}

}  // namespace shardsmith
