#include "formats/hdf5/metadata/chunk_index.h"

#include <algorithm>
#include <utility>

#include "base/heartbeat.h"
#include "formats/hdf5/metadata/array_index.h"
#include "formats/hdf5/metadata/btree.h"

namespace shardsmith::hdf5 {
namespace {

using GridPosition = std::span<const int64_t>;

// Numbers the chunks in C order over the largest grid that the dataset may grow to. An unlimited
// axis counts as the first.
class ChunkNumbers {
 public:
  ChunkNumbers(const Layout& layout, const Dataspace& space) : strides_(space.shape.size()) {
    for (size_t axis = strides_.size(); axis-- > 0;) {
      const uint64_t limit = space.limits[axis];
      if (limit == kUndefined) continue;
      strides_[axis] = count_;
      count_ =
          volume(std::array{count_, divide_up(static_cast<int64_t>(limit), layout.chunk[axis])});
    }
    const auto unlimited = std::ranges::find(space.limits, kUndefined);
    if (unlimited != space.limits.end()) strides_[unlimited - space.limits.begin()] = count_;
    expect(std::ranges::count(space.limits, kUndefined) ==
           (layout.index == Layout::kExtensibleArray ? 1 : 0));
  }

  /// Without the unlimited axis.
  uint64_t count() const { return count_; }
  uint64_t of(GridPosition position) const {
    uint64_t number = 0;
    for (size_t axis = 0; axis < strides_.size(); ++axis) number += position[axis] * strides_[axis];
    return number;
  }

 private:
  std::vector<uint64_t> strides_;
  int64_t count_ = 1;
};

// An entry of an array, or the start of a record: an address and, if there are filters, a size and
// a mask. The size takes what the other two leave.
struct EntryReader {
  uint64_t chunk_bytes;
  bool has_filters;

  std::optional<ChunkPlace> operator()(Cursor entry) const {
    ChunkPlace place{entry.address(), chunk_bytes};
    if (has_filters) {
      place.bytes = entry.number(entry.size() - 4);
      place.skipped_filters = entry.number(4);
    }
    expect(entry.size() == 0);
    return place.address == kUndefined ? std::nullopt : std::optional(place);
  }
};

// Chunks of one size that lie one after another.
class ImplicitIndex : public ChunkIndex {
 public:
  ImplicitIndex(ChunkNumbers numbers, ChunkPlace first)
      : numbers_(std::move(numbers)), first_(first) {}

  std::optional<ChunkPlace> find(GridPosition position) const override {
    ChunkPlace place = first_;
    place.address += numbers_.of(position) * place.bytes;
    return place;
  }
  uint64_t stored_bytes() const override { return numbers_.count() * first_.bytes; }

 private:
  ChunkNumbers numbers_;
  ChunkPlace first_;
};

template <typename Entries>
class ArrayIndex : public ChunkIndex {
 public:
  ArrayIndex(const File& file, uint64_t address, ChunkNumbers numbers, EntryReader read)
      : file_(file), array_(file, address), numbers_(std::move(numbers)), read_(read) {
    if (std::is_same_v<Entries, FixedArray>) expect(array_.size() == numbers_.count());
  }

  std::optional<ChunkPlace> find(GridPosition position) const override {
    const uint64_t number = numbers_.of(position);
    if (number >= array_.size()) return std::nullopt;
    Cursor entries = array_.run_at(number).entries;
    return entries.size() == 0 ? std::nullopt : read_(entries.part(array_.entry_bytes()));
  }

  uint64_t stored_bytes() const override {
    uint64_t total = 0;
    WalkLimit limit(file_);
    // A page that was never written still takes its room in the file, or its address does.
    for (uint64_t first = 0; first < array_.size(); heartbeat()) {
      auto [count, entries] = array_.run_at(first);
      limit.spend(entries.size() + 1);
      while (entries.size() > 0) {
        if (const auto place = read_(entries.part(array_.entry_bytes()))) total += place->bytes;
      }
      first += count;
    }
    return total;
  }

 private:
  const File& file_;
  Entries array_;
  ChunkNumbers numbers_;
  EntryReader read_;
};

// Against the numbers of 8 bytes that start `stored`, each of which is a position times its scale.
std::strong_ordering compare_position(Cursor stored, GridPosition position, const int64_t* scales) {
  for (size_t axis = 0; axis < position.size(); ++axis) {
    const uint64_t sought = position[axis] * (scales != nullptr ? scales[axis] : 1);
    if (const auto order = stored.number(8) <=> sought; order != 0) return order;
  }
  return std::strong_ordering::equal;
}

// A key is a chunk's size, its mask, and its origin with a zero added.
class OldTreeIndex : public ChunkIndex {
 public:
  OldTreeIndex(const File& file, const Layout& layout)
      : tree_(file, OldTree::kChunks, layout.address, 8 + (8 * layout.chunk.size())),
        chunk_(layout.chunk) {}

  std::optional<ChunkPlace> find(GridPosition position) const override {
    const auto order = [&](Cursor key) {
      return compare_position(key.after(8), position, chunk_.data());
    };
    auto entry = tree_.last_where([&](Cursor key) { return order(key) <= 0; });
    if (!entry || order(entry->key) != 0) return std::nullopt;
    return ChunkPlace{entry->child, entry->key.number(4),
                      static_cast<uint32_t>(entry->key.number(4))};
  }

  uint64_t stored_bytes() const override {
    uint64_t total = 0;
    tree_.for_each([&](OldTree::Entry entry) { total += entry.key.number(4); });
    return total;
  }

 private:
  OldTree tree_;
  Shape chunk_;
};

// A record ends with the chunk's position.
class NewTreeIndex : public ChunkIndex {
 public:
  NewTreeIndex(const File& file, const Layout& layout, EntryReader read)
      : tree_(file, read.has_filters ? NewTree::kFilteredChunks : NewTree::kChunks, layout.address),
        position_bytes_(8 * (layout.chunk.size() - 1)),
        read_(read) {}

  std::optional<ChunkPlace> find(GridPosition position) const override {
    std::optional<ChunkPlace> place;
    const auto order = [&](Cursor record) {
      return compare_position(record.after(record.size() - position_bytes_), position, nullptr);
    };
    tree_.search(order, [&](Cursor record) { place = place_in(record); });
    return place;
  }

  uint64_t stored_bytes() const override {
    uint64_t total = 0;
    tree_.search(nullptr, [&](Cursor record) {
      if (const auto place = place_in(record)) total += place->bytes;
    });
    return total;
  }

 private:
  std::optional<ChunkPlace> place_in(Cursor record) const {
    return read_(record.part(record.size() - position_bytes_));
  }

  NewTree tree_;
  uint64_t position_bytes_;
  EntryReader read_;
};

}  // namespace

std::unique_ptr<ChunkIndex> ChunkIndex::open(const File& file, const Layout& layout,
                                             const Dataspace& space, bool has_filters) {
  if (layout.address == kUndefined) return nullptr;
  const EntryReader read{static_cast<uint64_t>(volume(layout.chunk)), has_filters};
  if (layout.index == Layout::kOldTree) return std::make_unique<OldTreeIndex>(file, layout);
  if (layout.index == Layout::kNewTree) return std::make_unique<NewTreeIndex>(file, layout, read);
  const ChunkNumbers numbers(layout, space);
  if (layout.index == Layout::kFixedArray)
    return std::make_unique<ArrayIndex<FixedArray>>(file, layout.address, numbers, read);
  if (layout.index == Layout::kExtensibleArray)
    return std::make_unique<ArrayIndex<ExtensibleArray>>(file, layout.address, numbers, read);
  expect(has_filters == layout.bytes.has_value() &&
         (layout.index == Layout::kImplicit || numbers.count() == 1));
  return std::make_unique<ImplicitIndex>(
      numbers,
      ChunkPlace{layout.address, layout.bytes.value_or(read.chunk_bytes), layout.skipped_filters});
}

}  // namespace shardsmith::hdf5
