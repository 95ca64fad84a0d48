#include "load/windows/windows.h"

#include <algorithm>

#include "base/hash.h"
#include "load/feed.h"
#include "shardsmith/error.h"

namespace shardsmith {

Windows::Windows(const Dataset& dataset, const LoaderOptions& options,
                 std::vector<std::string> columns, const std::vector<TokenValues>& carried) {
  std::erase_if(columns, [&](auto& name) { return dataset.schema()->GetFieldIndex(name) < 0; });
  const StorePtr store = dataset.store();
  if (const Mixture* const mixture = store->mixture()) {
    std::vector<int64_t> sizes;
    sizes.reserve(mixture->parts.size());
    for (const Dataset& part : mixture->parts) {
      sizes.push_back(sources_.emplace_back(part, options, columns, carried).size());
    }
    index_ = end_to_end(sizes);
    if (mixture->has_phases()) return;
    MixOptions mixing = mixture->options;
    if (mixing.length) *mixing.length /= mix_unit(options);
    plan_ = std::make_unique<MixPlan>(std::move(sizes), mixing);
    mix_seed_ = mixing.seed;
    return;
  }
  if (store->has_mixture() && options.packing != "none") {
    throw UsageError(
        "with context, a mix's weights count tokens, so the mix must come last: select, filter "
        "and join its sources instead, and leave the shuffling to the loader");
  }
  const bool are_examples = options.packing != "stream";
  TokenReader reader(dataset, std::move(columns), are_examples, carried);
  packing_ = are_examples ? example_packing(dataset, std::move(reader), options)
                          : stream_packing(dataset, std::move(reader), mix_unit(options));
}

int64_t Windows::size() const {
  if (packing_) return packing_->size();
  return plan_ ? plan_->size() : index_.rows();
}

std::pair<const Packing*, int64_t> Windows::find(int64_t window, std::vector<int64_t>* path) const {
  if (packing_) return {packing_.get(), window};
  MixPlan::Draw draw{};
  if (plan_) {
    draw = (*plan_)(window);
  } else {
    draw.source = index_.find(window);
    draw.item = window - index_.start(draw.source);
  }
  if (path != nullptr) path->push_back(static_cast<int64_t>(draw.source));
  return sources_[draw.source].find(draw.item, path);
}

std::vector<const Packing*> Windows::packings() const {
  if (packing_) return {packing_.get()};
  std::vector<const Packing*> all;
  for (const Windows& source : sources_) std::ranges::copy(source.packings(), back_inserter(all));
  return all;
}

Units Windows::units(int64_t pool_bytes) const {
  if (packing_) return packing_->units(pool_bytes);
  std::vector<Units> theirs(sources_.size());
  for (size_t i = 0; i < theirs.size(); ++i) theirs[i] = sources_[i].units(pool_bytes);
  return mixed_units(*plan_, std::move(theirs));
}

uint64_t Windows::identify() const {
  if (packing_) return derive_seed(packing_->identify(), packing_->reader().identify());
  uint64_t hash = mix_seed_;
  for (size_t i = 0; i < sources_.size(); ++i) {
    if (plan_->draws_of(i) == 0) continue;
    hash = derive_seed(derive_seed(hash, plan_->draws_of(i)), sources_[i].identify());
  }
  return hash;
}

}  // namespace shardsmith
