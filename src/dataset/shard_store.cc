// A read finds each range's shard and group. Rows that lie in place in a map are copied straight
// from there. The others are sorted, decoded once each in parallel, and then copied in order.

#include "dataset/shard_store.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/cache.h"
#include "base/hash.h"
#include "base/thread_pool.h"
#include "columns/conform.h"
#include "dataset/staged_column.h"
#include "formats/shard_file.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

// Beside the cache, one read holds no more than a sixteenth of the maps that Linux allows.
constexpr size_t kMostHeldShards = 4096;
constexpr int64_t kCostPerThread = 400 << 10;

struct OpenShard {
  int64_t first_row;
  std::string name;
  std::unique_ptr<ShardFile> file;
  /// Where the file has each of the store's columns, or -1.
  std::vector<int> columns;
  bool same_types = true;

  template <typename Action>
  auto naming_errors(const Action& action) const {
    try {
      return action();
    } catch (const DataError& error) {
      fail<DataError>("{} cannot be read: {}", name, error.what());
    }
  }
};
using ShardPtr = std::shared_ptr<const OpenShard>;

struct Piece {
  const OpenShard* shard;
  size_t group;
  int64_t start;
  int64_t length;
  /// The group's columns, if they can be copied from as they are.
  const std::vector<DataPtr>* in_place;
  /// Otherwise, where its rows are staged.
  int64_t position = 0;
};

// The rows of one group that have to be decoded.
struct Wanted {
  const OpenShard* shard;
  size_t group;
  std::vector<RowRange> ranges;
  int64_t rows = 0;
};

// A great many are first parted around their median, so that there are heartbeats.
void sort_by_row(std::span<std::pair<int64_t, Piece*>> order) {
  const auto row = &std::pair<int64_t, Piece*>::first;
  if (order.size() < 1 << 20) return static_cast<void>(std::ranges::sort(order, {}, row));
  const size_t half = order.size() / 2;
  std::ranges::nth_element(order, order.begin() + half, {}, row);
  for (const auto part : {order.first(half), order.subspan(half)}) {
    heartbeat();
    sort_by_row(part);
  }
}

// Sorts and merges the pieces that are not in place, and tells each its position in that order.
std::vector<Wanted> plan_decoding(std::vector<Piece>& pieces) {
  std::vector<std::pair<int64_t, Piece*>> order;
  for (Piece& piece : pieces) {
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
  std::vector<std::string_view> values;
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
      values.emplace_back(**bytes);
    }
  }
  io::bring_in(values);
  return rows;
}

class ShardStore : public RowStore {
 public:
  explicit ShardStore(Catalog catalog) : catalog_(std::move(catalog)) {
    std::vector<int64_t> starts = {0};
    for (const ShardEntry& shard : catalog_.shards) {
      if (shard.rows > INT64_MAX - starts.back()) {
        fail<DataError>("{} claims too many rows", catalog_.name);
      }
      starts.push_back(starts.back() + shard.rows);
    }
    index_ = RowIndex(std::move(starts));
  }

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
        shard = open_.find<OpenShard>(static_cast<int64_t>(number));
        if (!shard) shard = open_shard(number);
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

  std::shared_ptr<const Chunks> in_place(size_t number, int column) const final {
    std::unordered_map<size_t, ShardPtr> held = {{number, nullptr}};
    hold(held, {});
    const auto kept = std::make_shared<std::pair<ShardPtr, Chunks>>(held[number], Chunks());
    const OpenShard& shard = *kept->first;
    if (!shard.same_types || shard.columns[column] < 0) return nullptr;
    for (size_t group = 0; group < shard.file->groups().parts(); ++group) {
      const auto* const columns = shard.naming_errors([&] { return shard.file->in_place(group); });
      if (columns == nullptr) return nullptr;
      kept->second.push_back((*columns)[shard.columns[column]]);
    }
    return {kept, &kept->second};
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const final {
    const std::vector<RowIndex::Piece> by_shard = index_.split(ranges);
    std::vector<Chunks> result(columns.size());
    std::span<const RowIndex::Piece> rest = by_shard;
    do {
      std::unordered_map<size_t, ShardPtr> held;
      size_t count = 0;
      for (; count < rest.size() && held.size() < kMostHeldShards; ++count) {
        held.try_emplace(rest[count].part);
      }
      hold(held, context);
      std::vector<Piece> pieces;
      pieces.reserve(count);
      for (const auto [shard, start, length] : rest.first(count)) {
        heartbeat_at(pieces.size());
        add_pieces(*held[shard], start, start + length, pieces);
      }
      copy_out(pieces, columns, context, result);
      rest = rest.subspan(count);
    } while (!rest.empty());
    return result;
  }

 private:
  ShardPtr open_shard(size_t number) const {
    const ShardEntry& entry = catalog_.shards[number];
    const auto shard =
        std::make_shared<OpenShard>(OpenShard{index_.start(number), catalog_.name_of(entry)});
    try {
      const io::FileBytes contents = catalog_.map(entry);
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
      shard->columns = match_fields(fields, schema()->fields());
      const auto matched = std::ssize(shard->columns) - std::ranges::count(shard->columns, -1);
      if (shard->file->groups().rows() != entry.rows || matched != std::ssize(fields)) {
        throw DataError("its rows or columns are not those listed");
      }
      for (int i = 0; i < schema()->num_fields(); ++i) {
        const int own = shard->columns[i];
        if (own >= 0 && !fields[own]->type()->Equals(schema()->field(i)->type())) {
          shard->same_types = false;
        }
      }
    });
    open_.put(static_cast<int64_t>(number), shard, std::max(shard->file->memory(), kMapWeight));
    return shard;
  }

  Threads threads_for(int64_t worth, const ReadContext& context) const {
    if (catalog_.is_remote) return {catalog_.requests_in_flight, Threads::kBlockingIo};
    return worth < 2 ? 1
                     : static_cast<int>(std::min<int64_t>(thread_count(context.threads), worth));
  }

  void hold(std::unordered_map<size_t, ShardPtr>& held, const ReadContext& context) const {
    constexpr int kOpensPerThread = 8;
    std::vector<std::pair<const size_t, ShardPtr>*> closed;
    for (auto& entry : held) {
      entry.second = open_.find<OpenShard>(static_cast<int64_t>(entry.first));
      if (!entry.second) closed.push_back(&entry);
    }
    if (closed.empty()) return;
    parallel_for(closed.size(), threads_for(std::ssize(closed) / kOpensPerThread, context),
                 [&](size_t i) { closed[i]->second = open_shard(closed[i]->first); });
  }

  static void add_pieces(const OpenShard& shard, int64_t begin, int64_t end,
                         std::vector<Piece>& pieces) {
    const RowIndex& groups = shard.file->groups();
    for (size_t group = groups.find(begin); begin < end; ++group) {
      const int64_t length = std::min(end, groups.start(group + 1)) - begin;
      if (length == 0) continue;
      const auto* const in_place =
          shard.same_types ? shard.naming_errors([&] { return shard.file->in_place(group); })
                           : nullptr;
      pieces.push_back({&shard, group, begin - groups.start(group), length, in_place});
      begin += length;
    }
  }

  std::vector<StagedColumn> decode(const std::vector<Wanted>& groups, std::span<const int> columns,
                                   const ReadContext& context) const {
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
      works[i] =
          own < 0 ? std::vector<ShardFile::Work>(1)
                  : shard->naming_errors([&] { return shard->file->decode(group, own, ranges); });
    };
    parallel_for(
        works.size(),
        catalog_.is_remote ? threads_for(0, context) : Threads(context.threads, Threads::kWhenSlow),
        cut);
    std::vector<Job> jobs;
    int64_t cost = 0;
    for (size_t i = 0; i < works.size(); ++i) {
      for (ShardFile::Work& work : works[i]) {
        cost += std::min<int64_t>(work.cost, INT32_MAX);
        jobs.push_back({&groups[i / columns.size()], i % columns.size(), std::move(work)});
      }
    }
    parallel_for(jobs.size(), threads_for(cost / kCostPerThread, context), [&](size_t i) {
      Job& job = jobs[i];
      if (!job.work.run) return;
      job.group->shard->naming_errors([&] {
        job.arrays = job.work.run();
        for (DataPtr& array : job.arrays) {
          array = conform(array, schema()->field(columns[job.column])->type());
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

  void copy_out(std::vector<Piece>& pieces, std::span<const int> columns,
                const ReadContext& context, std::vector<Chunks>& result) const {
    const std::vector<Wanted> groups = plan_decoding(pieces);
    const std::vector<StagedColumn> staged =
        groups.empty() ? std::vector<StagedColumn>() : decode(groups, columns, context);
    const bool all_staged =
        std::ranges::none_of(pieces, [](const Piece& piece) { return piece.in_place != nullptr; });
    std::vector<Run> runs;
    runs.reserve(pieces.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      if (pieces.size() > 1) heartbeat();
      runs.clear();
      for (const Piece& piece : pieces) {
        heartbeat_at(runs.size());
        if (piece.in_place != nullptr) runs.push_back(run_of(piece, columns[i]));
        if (piece.in_place == nullptr) staged[i].locate(piece.position, piece.length, runs);
      }
      const TypePtr& type = schema()->field(columns[i])->type();
      if (all_staged && are_worth_sharing(type, runs)) {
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
        blame(pieces, columns[i]);
        throw;
      }
    }
  }

  static Run run_of(const Piece& piece, int column) {
    const int own = piece.shard->columns[column];
    return {own < 0 ? nullptr : (*piece.in_place)[own].get(), piece.start, piece.length};
  }

  void blame(const std::vector<Piece>& pieces, int column) const {
    for (const Piece& piece : pieces) {
      if (piece.in_place == nullptr) continue;
      const Run run = run_of(piece, column);
      piece.shard->naming_errors(
          [&] { gather_chunks(schema()->field(column)->type(), {&run, 1}); });
    }
  }

  Catalog catalog_;
  RowIndex index_;
  CacheShare open_;
};

}  // namespace

StorePtr shard_store(Catalog catalog) { return std::make_shared<ShardStore>(std::move(catalog)); }

}  // namespace shardsmith
