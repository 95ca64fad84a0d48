#pragma once

#include <memory>
#include <vector>

#include "array/region.h"
#include "array/store.h"

namespace shardsmith {

/// Items that are taken from other arrays of the same dtype. Thread-safe once it is made.
class Mosaic {
 public:
  /// The pairing lies within both arrays. Axes that it lacks come last, and are alike in both.
  void add(std::shared_ptr<const ArrayStore> source, Pairing pairing) {
    tiles_.push_back({std::move(source), std::move(pairing)});
  }

  /// Items that no tile covers are left as they are. Where tiles overlap, the last counts.
  void read(const Selection& selection, char* out, int threads) const;

 private:
  struct Tile {
    std::shared_ptr<const ArrayStore> source;
    Pairing pairing;
  };
  std::vector<Tile> tiles_;
};

}  // namespace shardsmith
