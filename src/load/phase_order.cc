#include "load/phase_order.h"

#include <fmt/format.h>

#include <utility>

#include "load/block_shuffle.h"

namespace shardsmith {

PhaseOrder::PhaseOrder(const Feed& feed, PhasePlan plan, LoaderOptions options)
    : feed_(feed),
      plan_(std::move(plan)),
      options_(std::move(options)),
      identities_(feed.sources().parts()) {}

int64_t PhaseOrder::item_at(int64_t epoch, int64_t position) const {
  const auto [source, count] = plan_(position);
  const int64_t first = feed_.sources().start(source);
  const int64_t size = feed_.sources().start(source + 1) - first;
  const __int128_t draw = (static_cast<__int128_t>(epoch) * plan_.draws_of(source)) + count;
  const auto place = static_cast<int64_t>(draw % size);
  if (!options_.shuffle) return first + place;
  const uint64_t seed = derive_seed(derive_seed(options_.seed, plan_.seniority_of(source)),
                                    static_cast<uint64_t>(draw / size));
  return first + BlockShuffle(size, options_.block, seed)(place);
}

std::string PhaseOrder::fingerprint(int64_t epoch, int64_t drawn) const {
  const LoaderOptions& o = options_;
  Hasher hasher;
  hasher.add_item(fmt::format("phases {} {} {} {} {} {} {} {} {} {}", o.batch_size * o.world_size,
                              o.seed, o.shuffle, o.block, o.remainder, o.context.value_or(0),
                              o.packing, o.overlong == "drop", epoch, drawn));
  for (const size_t source : plan_.add_past(hasher, epoch > 0 ? size() : drawn)) {
    if (identities_[source] == 0) identities_[source] = feed_.identify(source);
    hasher.add_number(static_cast<int64_t>(identities_[source].load()));
  }
  return hasher.hex();
}

bool is_phased_mix(const Dataset& dataset) {
  const Mixture* const mixture = dataset.store()->mixture();
  return mixture != nullptr && mixture->has_phases();
}

std::unique_ptr<const PhaseOrder> phase_order(const Dataset& dataset, const Feed& feed,
                                              const LoaderOptions& options) {
  if (!is_phased_mix(dataset)) return nullptr;
  const RowIndex& sources = feed.sources();
  std::vector<int64_t> sizes(sources.parts());
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = sources.start(i + 1) - sources.start(i);
  PhasePlan plan(std::move(sizes), dataset.store()->mixture()->options, mix_unit(options));
  return std::make_unique<const PhaseOrder>(feed, std::move(plan), options);
}

}  // namespace shardsmith
