// The work on a piece that any thread can do: hashing, rounding and summing up its values.
#pragma once

#include <functional>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "simulation/moments.h"
#include "simulation/piece.h"
#include "simulation/stored_sample.h"

namespace shardsmith {

struct MeasuredNode {
  StoredNode stored;
  Moments moments;
  /// Of a value that belongs in a file. Throws DataError if the input has changed.
  std::function<BufferPtr()> load;
};

struct MeasuredPiece {
  std::vector<MeasuredNode> nodes;
  Steps steps;
  bool whole = true;
  bool is_file = false;
  std::optional<double> number;
};

/// Thread-safe.
class Measurer {
 public:
  /// A result holds about this much of the values. The rest are read again if they are needed.
  static constexpr int64_t kHeldBytes = int64_t{32} << 20;

  explicit Measurer(bool float32) : float32_(float32) {}

  /// Throws DataError, naming the node.
  MeasuredPiece measure(Piece piece) const;

 private:
  struct Known {
    Digest hash;
    Moments moments;
  };

  MeasuredNode measure(const Piece& piece, size_t i, int64_t& held) const;
  std::optional<Known> recall(const Digest& original) const;
  void remember(const Digest& original, const Known& known) const;

  bool float32_;
  mutable std::mutex mutex_;
  /// What lately seen arrays turned into, so that a repeated mesh is only hashed.
  mutable std::unordered_map<Digest, Known, DigestHash> known_;
};

}  // namespace shardsmith
