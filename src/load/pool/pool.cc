#include "load/pool/pool.h"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "io/read_ahead.h"

namespace shardsmith {

class Pool::Held {
 public:
  Held(const Pool& pool, const PoolOrder::Piece& piece) : pool_(pool), piece_(piece) {}

  /// Does nothing if another thread has begun. After a failure, the next call tries again.
  void try_decode() {
    if (is_ready_ || is_claimed_.exchange(true)) return;
    try {
      items = pool_.order_->items_of(piece_);
      decoded = pool_.feed_.decode(items, {pool_.threads_});
    } catch (...) {
      announce(is_claimed_, false);
      throw;
    }
    announce(is_ready_, true);
  }

  void wait() {
    for (try_decode(); !is_ready_; try_decode()) {
      heartbeat();
      const ThreadBudget::Loan loan;
      std::unique_lock lock(mutex_);
      changed_.wait_for(lock, kHeartbeatInterval, [this] { return is_ready_ || !is_claimed_; });
    }
  }

  /// These may be read once wait() has returned.
  std::vector<int64_t> items;
  std::unique_ptr<const Decoded> decoded;

 private:
  void announce(std::atomic<bool>& flag, bool value) {
    const std::scoped_lock lock(mutex_);
    flag = value;
    changed_.notify_all();
  }

  const Pool& pool_;
  PoolOrder::Piece piece_;
  std::atomic<bool> is_claimed_ = false;
  std::atomic<bool> is_ready_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

Pool::Pool(const Feed& feed, std::shared_ptr<const PoolOrder> order, int threads, int64_t ahead)
    : feed_(feed),
      order_(std::move(order)),
      threads_(threads),
      ahead_(ahead),
      decoding_({.threads = threads}) {}

const std::shared_ptr<Pool::Held>& Pool::hold(const PoolOrder::Piece& piece, int64_t step) {
  std::shared_ptr<Held>& held = held_[piece.items.begin];
  if (held) return held;
  held = std::make_shared<Held>(*this, piece);
  expiring_.emplace(order_->steps_of(piece).end, piece.items.begin);
  if (const auto next = order_->after(piece); next && order_->steps_of(*next).end > step + 1) {
    upcoming_.emplace(order_->steps_of(*next).begin, *next);
  }
  decoding_.push(0, [wanted = std::weak_ptr(held)] {
    try {
      if (const auto still = wanted.lock()) still->try_decode();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a batch will meet it again.
    }
    return [] {};
  });
  return held;
}

std::vector<Pool::Pick> Pool::plan(int64_t step, std::span<const int64_t> positions) {
  while (!expiring_.empty() && expiring_.begin()->first <= step) {
    held_.erase(expiring_.extract(expiring_.begin()).mapped());
  }
  std::vector<Pick> picks;
  picks.reserve(positions.size());
  for (const int64_t position : positions) {
    const auto [piece, index] = order_->find(position);
    picks.push_back({hold(piece, step), index});
  }
  std::erase_if(early_, [&](int64_t first) { return first <= step; });
  while (std::ssize(early_) < ahead_ && !upcoming_.empty()) {
    const auto next = upcoming_.extract(upcoming_.begin());
    if (order_->steps_of(next.mapped()).end <= step + 1) continue;
    early_.push_back(next.key());
    hold(next.mapped(), step);
    // A thread that waits for a disk leaves its core to another.
    decoding_.set_threads(io::has_waited_lately() ? 2 * threads_ : threads_);
  }
  return picks;
}

Batch Pool::gather(std::span<const Pick> picks) const {
  for (const Pick& pick : picks) pick.piece->try_decode();
  std::vector<DecodedItem> found;
  found.reserve(picks.size());
  for (const auto& [piece, index] : picks) {
    piece->wait();
    found.push_back({piece->decoded.get(), index});
  }
  Batch batch = feed_.collate(found);
  for (const auto& [piece, index] : picks) batch.items.push_back(piece->items[index]);
  return batch;
}

}  // namespace shardsmith
