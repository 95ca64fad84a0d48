// Reads a split of PLAID's hf_datasets back end, as saved or as downloaded from the Hub.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "formats/batch_scan.h"
#include "simulation/piece.h"

namespace shardsmith::plaid {

struct HfSample {
  int64_t bytes;
  /// Throws DataError.
  std::function<Piece()> open;
};

class HfReader {
 public:
  /// What the split's samples share.
  struct Shared;

  /// Throws DataError or NotFoundError.
  HfReader(const std::string& folder, const std::string& split);

  /// Adds what tells the sample from others to the digest.
  std::optional<HfSample> next(Hasher& digest);

 private:
  std::shared_ptr<const Shared> shared_;
  std::deque<std::string> files_;
  BatchScan scan_;
  BatchPtr batch_;
  int64_t row_ = 0;
  /// Where nothing varies, the table has no column to count the samples by.
  int64_t samples_left_ = 0;
};

}  // namespace shardsmith::plaid
