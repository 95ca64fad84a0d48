#include <algorithm>

#include "base/units.h"
#include "formats/shard_file.h"
#include "load/plan.h"

namespace shardsmith {
namespace {

using PoolPtr = std::unique_ptr<const PoolPlan>;

PoolPtr shuffling_pool(const Feed& feed, int64_t bytes, int64_t global_batch,
                       std::vector<std::string>& warnings) {
  constexpr int64_t kFewStrands = 8;
  auto pool = std::make_unique<const PoolPlan>(feed.units(bytes), bytes, global_batch, true);
  if (pool->units.are_scattered) {
    warnings.emplace_back(
        "a view changes the order of the documents, so each window decodes pages of its own, and "
        "pool= cannot help. Leave the shuffling to the loader, or save the view with `pack "
        "table`.");
  } else if (pool->strands < std::min(kFewStrands, std::ssize(pool->units.bytes))) {
    warnings.push_back(fmt::format(
        "these files are decoded {} at a time, so a pool of {} draws each batch from only {}, and "
        "mixes badly. Give a larger pool=, or convert them with `shardsmith pack table`.",
        format_size(pool->unit_bytes), format_size(bytes), format_count(pool->strands, "place")));
  }
  return pool;
}

// Consecutive batches would each decode the same pages.
PoolPtr ordered_pool(const Feed& feed, const Dataset& dataset, const LoaderOptions& options,
                     int64_t page_bytes) {
  constexpr int64_t kPoolBytes = 64 << 20;
  // To find the pages of a view, all its rows would have to be followed.
  Units units = dataset.shard_rows().empty() ? even_units(feed.size(), feed.item_bytes(),
                                                          std::min(8 * page_bytes, kPoolBytes))
                                             : feed.units(kPoolBytes);
  const int64_t global_batch = options.batch_size * options.world_size;
  // A rank would then decode units in which it has few items or none.
  if (options.world_size > 1 && global_batch > feed.size() / std::ssize(units.bytes))
    return nullptr;
  return std::make_unique<const PoolPlan>(std::move(units), 0, global_batch, false);
}

void warn_if_slow(const Feed& feed, const LoaderOptions& options, const PageCost& cost,
                  bool takes_pool, std::vector<std::string>& warnings) {
  // An epoch that decodes less takes about a second.
  constexpr int64_t kSlowEpochBytes = int64_t{1} << 30;
  const int64_t neighbours = std::min(options.block, options.batch_size);
  if (cost.page_bytes / neighbours / 16 < cost.item_bytes ||
      feed.size() / neighbours < kSlowEpochBytes / cost.page_bytes) {
    return;
  }
  warnings.push_back(fmt::format(
      "shuffling these files is slow, since each {} decodes about {} of pages. Convert them with "
      "`shardsmith pack table`{}.",
      makes_windows(options) ? "window" : "row", format_size(cost.page_bytes),
      takes_pool ? ", or give the loader pool=\"512MB\", which shuffles pages and then their rows"
                 : ""));
}

}  // namespace

PoolPtr choose_pool(const Feed& feed, const Dataset& dataset, const LoaderOptions& options,
                    std::vector<std::string>& warnings) {
  const bool takes_pool =
      options.buckets.empty() && !options.group_by_length && !is_phased_mix(dataset);
  if (feed.size() == 0) return nullptr;
  if (options.pool_bytes && options.shuffle) {
    return shuffling_pool(feed, *options.pool_bytes, options.batch_size * options.world_size,
                          warnings);
  }
  try {
    const PageCost cost = feed.cost();
    if (cost.page_bytes <= kLargePageBytes) return nullptr;
    if (options.shuffle) warn_if_slow(feed, options, cost, takes_pool, warnings);
    if (options.shuffle || !takes_pool) return nullptr;
    return ordered_pool(feed, dataset, options, cost.page_bytes);
  } catch (const DataError&) {
    // The batch that meets the damage names its row.
    return nullptr;
  } catch (const StorageError&) {
    return nullptr;
  }
}

}  // namespace shardsmith
