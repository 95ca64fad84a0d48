#pragma once

#include <memory>
#include <string>
#include <vector>

#include "dataset/views/mixture.h"
#include "load/windows/packing.h"

namespace shardsmith {

/// The windows of one dataset, or of the sources of a mix. Those of a mix with phases are numbered
/// one source after another. Thread-safe.
class Windows {
 public:
  /// A mix's sources still have the columns that were left out of the mix, so `columns` names those
  /// that count. Throws as the packings do.
  Windows(const Dataset& dataset, const LoaderOptions& options, std::vector<std::string> columns,
          const std::vector<TokenValues>& carried);

  int64_t size() const;
  std::vector<double> repeats() const { return plan_ ? plan_->repeats() : std::vector<double>(); }
  /// Of the sources of a mix.
  const RowIndex& sources() const { return index_; }
  uint64_t identify(size_t source) const { return sources_[source].identify(); }

  /// Its packing and its number there. The numbers of its sources are added to a `path`.
  std::pair<const Packing*, int64_t> find(int64_t window,
                                          std::vector<int64_t>* path = nullptr) const;
  /// One for each dataset that is no mix.
  std::vector<const Packing*> packings() const;
  Units units(int64_t pool_bytes) const;

 private:
  uint64_t identify() const;

  std::unique_ptr<Packing> packing_;
  std::vector<Windows> sources_;
  RowIndex index_;
  std::unique_ptr<MixPlan> plan_;
  uint64_t mix_seed_ = 0;
};

}  // namespace shardsmith
