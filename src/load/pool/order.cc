#include "load/pool/order.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/permutation.h"
#include "base/shape.h"

namespace shardsmith {
namespace {

// With more, keeping track of the pieces would cost more than it adds to the mixing.
constexpr int64_t kMostStrands = 4096;

// Parts that differ by at most one.
RowIndex evenly(int64_t count, int64_t parts) {
  std::vector<int64_t> starts(parts + 1);
  for (int64_t i = 0; i <= parts; ++i) starts[i] = count * i / parts;
  return RowIndex(std::move(starts));
}

int64_t size_of(const RowIndex& index, size_t part) {
  return index.start(part + 1) - index.start(part);
}

}  // namespace

PoolOrder::PoolOrder(const Units& units, int64_t strands, int64_t global_batch,
                     std::optional<uint64_t> seed)
    : units_(units), seed_(seed), shuffled_(units.index.parts()) {
  const Permutation shuffle(std::ssize(shuffled_), derive_seed(seed.value_or(0), 0));
  std::vector<int64_t> starts = {0};
  for (int64_t i = 0; i < std::ssize(shuffled_); ++i) {
    shuffled_[i] = static_cast<uint32_t>(seed ? shuffle(i) : i);
    starts.push_back(starts.back() + size_of(units.index, shuffled_[i]));
  }
  by_unit_ = RowIndex(std::move(starts));

  // A power of two is likely to be divided evenly among the ranks.
  const int64_t lanes = strands >= global_batch
                            ? global_batch
                            : static_cast<int64_t>(std::bit_floor<uint64_t>(strands));
  slots_ = evenly(global_batch, lanes);
  strands_ = evenly(strands, lanes);
  const int64_t all = by_unit_.rows();
  starts = {0};
  for (int64_t lane = 0; lane < lanes; ++lane) {
    const int64_t width = size_of(slots_, lane);
    const int64_t items = (all / global_batch * width) +
                          std::clamp<int64_t>((all % global_batch) - slots_.start(lane), 0, width);
    const int64_t count = size_of(strands_, lane);
    for (int64_t i = 0; i < count; ++i) {
      starts.push_back(starts.back() + (items / count) + (i < items % count ? 1 : 0));
    }
  }
  by_strand_ = RowIndex(std::move(starts));
}

PoolOrder::Piece PoolOrder::piece_at(size_t strand, int64_t at) const {
  const size_t unit = by_unit_.find(at);
  return {{std::max(by_unit_.start(unit), by_strand_.start(strand)),
           std::min(by_unit_.start(unit + 1), by_strand_.start(strand + 1))},
          strand};
}

PoolOrder::Place PoolOrder::find(int64_t position) const {
  const int64_t slot = position % slots_.rows();
  const size_t lane = slots_.find(slot);
  const int64_t draw =
      (position / slots_.rows() * size_of(slots_, lane)) + slot - slots_.start(lane);
  const int64_t count = size_of(strands_, lane);
  const int64_t round = draw / count;
  // Each round starts at a random strand, but for a last one that only the first strands are in.
  const bool is_full = round < size_of(by_strand_, strands_.start(lane + 1) - 1);
  const uint64_t seed = seed_.value_or(0);
  const int64_t first =
      is_full ? pick_below(count, derive_seed(derive_seed(~seed, lane), round)) : 0;
  const size_t strand = strands_.start(lane) + ((first + draw) % count);
  const int64_t at = by_strand_.start(strand) + round;
  const Piece piece = piece_at(strand, at);
  const auto [begin, end] = piece.items;
  return {piece,
          seed_ ? Permutation(end - begin, derive_seed(seed, begin + 1))(at - begin) : at - begin};
}

int64_t PoolOrder::item_at(int64_t position) const {
  const auto [piece, index] = find(position);
  const size_t unit = by_unit_.find(piece.items.begin);
  const int64_t within = piece.items.begin - by_unit_.start(unit) + index;
  return units_.listed ? units_.listed(shuffled_[unit])[within]
                       : units_.index.start(shuffled_[unit]) + within;
}

std::vector<int64_t> PoolOrder::items_of(const Piece& piece) const {
  const size_t unit = by_unit_.find(piece.items.begin);
  const std::vector<int64_t> items = units_.items_of(shuffled_[unit]);
  return {items.begin() + (piece.items.begin - by_unit_.start(unit)),
          items.begin() + (piece.items.end - by_unit_.start(unit))};
}

std::optional<PoolOrder::Piece> PoolOrder::after(const Piece& piece) const {
  if (piece.items.end == by_strand_.start(piece.strand + 1)) return std::nullopt;
  return piece_at(piece.strand, piece.items.end);
}

RowRange PoolOrder::steps_of(const Piece& piece) const {
  const size_t lane = strands_.find(static_cast<int64_t>(piece.strand));
  const auto draws_before = [&](int64_t at) {
    return (at - by_strand_.start(piece.strand)) * size_of(strands_, lane);
  };
  return {draws_before(piece.items.begin) / size_of(slots_, lane),
          divide_up(draws_before(piece.items.end), size_of(slots_, lane))};
}

PoolPlan::PoolPlan(Units all, int64_t pool_bytes, int64_t batch, bool shuffles)
    : units(std::move(all)),
      unit_bytes(units.usual_bytes()),
      strands(std::max<int64_t>(
          shuffles ? std::min({pool_bytes / unit_bytes, std::ssize(units.bytes), kMostStrands}) : 1,
          1)),
      global_batch(batch),
      is_shuffled(shuffles) {}

std::shared_ptr<const PoolOrder> PoolPlan::order(uint64_t seed) const {
  const auto key = static_cast<int64_t>(is_shuffled ? seed : 0);
  if (auto known = orders.find<PoolOrder>(key)) return known;
  auto made = std::make_shared<const PoolOrder>(units, strands, global_batch,
                                                is_shuffled ? std::optional(seed) : std::nullopt);
  orders.put(key, made, 16 * (std::ssize(units.bytes) + strands));
  return made;
}

}  // namespace shardsmith
