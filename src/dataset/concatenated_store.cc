// concat in a loop makes a chain: each store has the one before as a part. Nothing recurses along
// that chain, and a read goes straight to the parts that hold its rows, as if all were in one list.
// Each store has a second, longer link down the chain, laid out as in a skew-binary list, so making
// a store takes constant time and finding a row takes logarithmic time.

#include <map>
#include <utility>

#include "base/hash.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "columns/conform.h"
#include "columns/widen.h"
#include "dataset/staged_column.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

class ConcatenatedStore : public RowStore {
 public:
  explicit ConcatenatedStore(std::vector<StoreColumns> parts)
      : parts_(std::move(parts)), schema_(parts_[0].schema) {
    std::vector<int64_t> starts = {0};
    for (const StoreColumns& part : parts_) {
      schema_ = unify(schema_, part.schema, fmt::format("dataset {}", starts.size() - 1));
      if (part.store->size() > INT64_MAX - starts.back()) {
        throw UsageError("there are too many rows");
      }
      starts.push_back(starts.back() + part.store->size());
    }
    index_ = RowIndex(std::move(starts));
    for (const StoreColumns& part : parts_) {
      positions_.push_back(match_fields(part.schema->fields(), schema_->fields()));
      has_mixture_ = has_mixture_ || part.store->has_mixture();
      has_phases_ = has_phases_ || part.store->has_phases();
    }
    join_chain();
    for (size_t i = 0; i < parts_.size(); ++i) stack_on(*parts_[i].store, is_link(i) ? 0 : 4);
  }

  // While the store after it is held here, a store's own destructor has nothing to unlink.
  ~ConcatenatedStore() override {
    StorePtr held = next_ != nullptr ? parts_[next_part_].store : nullptr;
    parts_.clear();
    for (const auto* store = next_; held.use_count() == 1 && store->next_ != nullptr;) {
      StorePtr after = store->parts_[store->next_part_].store;
      store = store->next_;
      held = std::move(after);
    }
  }

  const SchemaPtr& schema() const override { return schema_; }
  int64_t size() const override { return index_.rows(); }
  bool has_mixture() const override { return has_mixture_; }
  bool has_phases() const override { return has_phases_; }

  std::string fingerprint() const override {
    std::vector<const ConcatenatedStore*> chain;
    for (const auto* store = this; store != nullptr; store = store->next_) chain.push_back(store);
    std::string hash;
    for (; !chain.empty(); chain.pop_back()) {
      Hasher hasher;
      for (size_t i = 0; const StoreColumns& part : chain.back()->parts_) {
        heartbeat();
        hasher.add_item(projected_fingerprint(
            chain.back()->is_link(i++) ? hash : part.store->fingerprint(), part.columns));
      }
      hash = hasher.hex();
    }
    return hash;
  }

  std::string place_of(int64_t row) const override {
    const Place place = find(row);
    return place.store->parts_[place.part].store->place_of(place.row);
  }

  void add_origins(Origins& origins) const override {
    for (const auto* store = this; store != nullptr; store = store->next_) {
      for (size_t i = 0; i < store->parts_.size(); ++i) {
        if (!store->is_link(i)) store->parts_[i].store->add_origins(origins);
      }
    }
  }

  int64_t decoded_bytes(std::span<const RowRange> ranges, std::span<const int> columns,
                        int64_t limit) const override {
    std::map<int64_t, std::pair<Place, std::vector<RowRange>>> shares;
    for (auto [begin, end] : ranges) {
      while (begin < end) {
        const Place place = find(begin);
        const int64_t length = std::min(end - begin, place.rows_left);
        auto& [where, share] = shares[begin - place.row];
        where = place;
        share.push_back({place.row, place.row + length});
        begin += length;
      }
    }
    int64_t bytes = 0;
    for (auto next = shares.begin(); next != shares.end() && bytes <= limit; ++next) {
      const auto& [place, share] = next->second;
      bytes += place.store->parts_[place.part].store->decoded_bytes(
          share, place.store->present_in(place.part, columns), limit - bytes);
    }
    return bytes;
  }

  std::vector<Chunks> read(std::span<const RowRange> ranges, std::span<const int> columns,
                           const ReadContext& context) const override {
    struct Share {
      Place place;
      std::vector<RowRange> ranges;
      int64_t rows = 0;
      int64_t position = 0;
    };
    // By the part's first row.
    std::map<int64_t, Share> shares;
    std::vector<std::pair<Share*, int64_t>> pieces;
    for (auto [begin, end] : ranges) {
      for (; begin < end; begin += pieces.back().second) {
        heartbeat_at(pieces.size());
        const Place place = find(begin);
        const int64_t length = std::min(end - begin, place.rows_left);
        Share& share = shares[begin - place.row];
        share.place = place;
        share.ranges.push_back({place.row, place.row + length});
        share.rows += length;
        pieces.emplace_back(&share, length);
      }
    }
    std::vector<StagedColumn> staged(columns.size());
    for (int64_t position = 0; auto& [first, share] : shares) {
      if (position > 0) heartbeat();
      share.position = std::exchange(position, position + share.rows);
      share.place.store->stage(share.place.part, share.ranges, share.rows, columns, context,
                               staged);
    }
    std::vector<std::vector<Run>> runs(columns.size());
    for (uint64_t turn = 0; const auto& [share, length] : pieces) {
      heartbeat_at(turn++);
      for (size_t i = 0; i < columns.size(); ++i)
        staged[i].locate(share->position, length, runs[i]);
      share->position += length;
    }
    std::vector<Chunks> result(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      result[i] = gather_chunks(schema_->field(columns[i])->type(), runs[i]);
    }
    return result;
  }

  void trace(std::span<const RowRange> ranges, std::span<const int> columns,
             const SourceVisitor& visit) const override {
    Place last{};
    std::vector<RowRange> share;
    const auto pass_on = [&] {
      if (share.empty()) return;
      last.store->parts_[last.part].store->trace(share, last.store->present_in(last.part, columns),
                                                 visit);
      share.clear();
    };
    for (auto [begin, end] : ranges) {
      while (begin < end) {
        const Place place = find(begin);
        if (place.store != last.store || place.part != last.part) pass_on();
        last = place;
        share.push_back({place.row, place.row + std::min(end - begin, place.rows_left)});
        begin += share.back().end - place.row;
      }
    }
    pass_on();
  }

 private:
  struct Place {
    const ConcatenatedStore* store;
    size_t part;
    int64_t row;
    int64_t rows_left;
  };

  bool is_link(size_t part) const { return next_ != nullptr && part == next_part_; }

  // Goes on with the longest chain among the parts whose rows need no change.
  void join_chain() {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const auto* const part = dynamic_cast<const ConcatenatedStore*>(parts_[i].store.get());
      if (part != nullptr && part->links_ >= links_ && parts_[i].schema == part->schema_ &&
          identical(*schema_, *part->schema_)) {
        next_ = part;
        next_part_ = i;
        links_ = part->links_ + 1;
      }
    }
    if (next_ == nullptr) return;
    far_ = next_;
    far_start_ = index_.start(next_part_);
    const ConcatenatedStore* const beyond = next_->far_;
    if (beyond != nullptr && beyond->far_ != nullptr &&
        next_->links_ - beyond->links_ == beyond->links_ - beyond->far_->links_) {
      far_ = beyond->far_;
      far_start_ += next_->far_start_ + beyond->far_start_;
    }
  }

  Place find(int64_t row) const {
    for (const ConcatenatedStore* store = this;;) {
      if (store->far_ != nullptr && row >= store->far_start_ &&
          row - store->far_start_ < store->far_->size()) {
        row -= store->far_start_;
        store = store->far_;
        continue;
      }
      const size_t part = store->index_.find(row);
      const int64_t rows_left = store->index_.start(part + 1) - row;
      row -= store->index_.start(part);
      if (!store->is_link(part)) return {store, part, row, rows_left};
      store = store->next_;
    }
  }

  // The numbers that a part has for those of these columns that it has at all.
  std::vector<int> present_in(size_t part, std::span<const int> columns) const {
    std::vector<int> present;
    for (const int column : columns) {
      if (positions_[part][column] >= 0) {
        present.push_back(parts_[part].columns[positions_[part][column]]);
      }
    }
    return present;
  }

  void stage(size_t part, std::span<const RowRange> ranges, int64_t rows,
             std::span<const int> columns, const ReadContext& context,
             std::vector<StagedColumn>& staged) const {
    std::vector<Chunks> found =
        parts_[part].store->read(ranges, present_in(part, columns), context);
    auto next = found.begin();
    for (size_t i = 0; i < columns.size(); ++i) {
      if (positions_[part][columns[i]] < 0) {
        staged[i].add_nulls(rows);
        continue;
      }
      const arrow::Field& field = *schema_->field(columns[i]);
      try {
        for (DataPtr& chunk : *next) chunk = conform(chunk, field.type());
      } catch (const DataError& error) {
        fail<DataError>("dataset {}: in column '{}', {}", part, printable(field.name()),
                        error.what());
      }
      staged[i].add(*next++);
    }
  }

  std::vector<StoreColumns> parts_;
  SchemaPtr schema_;
  RowIndex index_;
  /// For each part, where it has each of our columns, or -1.
  std::vector<std::vector<int>> positions_;
  bool has_mixture_ = false;
  bool has_phases_ = false;

  /// The next store of the chain, which of the parts it is, and how many follow from here.
  const ConcatenatedStore* next_ = nullptr;
  size_t next_part_ = 0;
  int64_t links_ = 0;
  /// A store further down, and where its rows start among ours.
  const ConcatenatedStore* far_ = nullptr;
  int64_t far_start_ = 0;
};

}  // namespace

SchemaPtr unify(const SchemaPtr& earlier, const SchemaPtr& later, const std::string& name) {
  try {
    return widen(earlier, later);
  } catch (const TypeConflict& conflict) {
    fail<DataError>("{}: column '{}' is {} there, and {} before{}{}", name,
                    printable(conflict.dotted_path()), printable(conflict.later),
                    printable(conflict.earlier), conflict.remark.empty() ? "" : ". ",
                    conflict.remark);
  }
}

StorePtr concatenated_store(std::vector<StoreColumns> parts) {
  return std::make_shared<ConcatenatedStore>(std::move(parts));
}

}  // namespace shardsmith
