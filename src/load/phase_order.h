#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "dataset/views/phases.h"
#include "load/feed.h"

namespace shardsmith {

/// A loader's order for a mix with phases. The positions stay in order, and each pass over a source
/// is shuffled instead. Passes run on through phases and epochs. Thread-safe.
class PhaseOrder {
 public:
  /// The feed must outlive it.
  PhaseOrder(const Feed& feed, PhasePlan plan, LoaderOptions options);

  int64_t size() const { return plan_.size(); }
  std::vector<double> repeats() const { return plan_.repeats(); }
  int64_t item_at(int64_t epoch, int64_t position) const;
  /// See Loader::fingerprint.
  std::string fingerprint(int64_t epoch, int64_t drawn) const;

 private:
  const Feed& feed_;
  PhasePlan plan_;
  LoaderOptions options_;
  /// What the feed says of each source, or zero until it has been asked.
  mutable std::vector<std::atomic<uint64_t>> identities_;
};

bool is_phased_mix(const Dataset& dataset);

/// Null unless the dataset is a mix with phases.
std::unique_ptr<const PhaseOrder> phase_order(const Dataset& dataset, const Feed& feed,
                                              const LoaderOptions& options);

}  // namespace shardsmith
