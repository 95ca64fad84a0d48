#include "formats/hdf5/metadata/btree.h"

namespace shardsmith::hdf5 {
namespace {

// How many of the first items pass.
template <typename Passes>
uint64_t count_passing(uint64_t count, const Passes& passes) {
  uint64_t passed = 0;
  while (passed < count) {
    const uint64_t middle = (passed + count) / 2;
    passes(middle) ? passed = middle + 1 : count = middle;
  }
  return passed;
}

constexpr uint64_t kAboveAllLevels = 256;
// The signature, version and kind of a new node.
constexpr uint64_t kNodeLead = 6;

}  // namespace

struct OldTree::Node {
  uint64_t level;
  uint64_t count;
  Cursor entries;
  uint64_t key_bytes;

  Entry operator[](uint64_t i) const {
    Cursor entry = entries.after(i * (entries.size() / count));
    return {entry.part(key_bytes), entry.address()};
  }
};

OldTree::Node OldTree::node_at(uint64_t address, uint64_t level_above) const {
  const uint64_t address_bytes = file_.widths().address;
  Cursor lead = file_.at(address, 8);
  expect(lead.take(4) == "TREE" && lead.byte() == kind_);
  const uint64_t level = lead.byte();
  expect(level_above == kAboveAllLevels || level + 1 == level_above);
  const uint64_t count = lead.number(2);
  return {level, count,
          file_.at(address + 8 + (2 * address_bytes), count * (key_bytes_ + address_bytes)),
          key_bytes_};
}

std::optional<OldTree::Entry> OldTree::last_where(const std::function<bool(Cursor)>& passes) const {
  for (Node node = node_at(root_, kAboveAllLevels);;) {
    const uint64_t passed = count_passing(node.count, [&](auto i) { return passes(node[i].key); });
    if (passed == 0) return std::nullopt;
    if (node.level == 0) return node[passed - 1];
    node = node_at(node[passed - 1].child, node.level);
  }
}

void OldTree::for_each(const std::function<void(const Entry&)>& visit) const {
  WalkLimit limit(file_);
  walk(node_at(root_, kAboveAllLevels), visit, limit);
}

void OldTree::walk(const Node& node, const std::function<void(const Entry&)>& visit,
                   WalkLimit& limit) const {
  limit.spend(node.entries.size());
  for (uint64_t i = 0; i < node.count; ++i)
    node.level == 0 ? visit(node[i]) : walk(node_at(node[i].child, node.level), visit, limit);
}

// A pointer is the child's address, its number of records and, unless it is a leaf, the number in
// and below it. The last two are only as wide as full nodes need.
NewTree::NewTree(const File& file, Kind kind, uint64_t address) : file_(file), kind_(kind) {
  const Widths& widths = file.widths();
  Cursor header = file.block("BTHD", address, 18 + widths.address + widths.length);
  expect(header.byte() == kind);
  const uint64_t node_bytes = header.number(4);
  record_bytes_ = header.number(2);
  const uint64_t depth = header.number(2);
  header.take(2);
  root_ = header.address();
  root_count_ = header.number(2);
  expect(record_bytes_ > 0 && node_bytes > kNodeLead + 4 && depth < 64);
  const uint64_t room = node_bytes - kNodeLead - 4;
  uint64_t most_below = room / record_bytes_;
  count_bytes_ = width_for(most_below);
  pointer_bytes_ = {0};
  for (uint64_t level = 1; level <= depth; ++level) {
    const uint64_t pointer =
        widths.address + count_bytes_ + (level > 1 ? width_for(most_below) : 0);
    const uint64_t most = (room - pointer) / (record_bytes_ + pointer);
    most_below = ((most + 1) * most_below) + most;
    pointer_bytes_.push_back(pointer);
  }
}

struct NewTree::Search {
  const Compare& compare;
  const Visit& visit;
  WalkLimit limit;
};

void NewTree::search(const Compare& compare, const Visit& visit) const {
  Search search{compare, visit, WalkLimit(file_)};
  if (root_ != kUndefined) search_node(root_, root_count_, pointer_bytes_.size() - 1, search);
}

void NewTree::search_node(uint64_t address, uint64_t count, size_t depth, Search& search) const {
  const uint64_t pointer_bytes = pointer_bytes_[depth];
  Cursor node = file_.block(depth == 0 ? "BTLF" : "BTIN", address,
                            kNodeLead + (count * (record_bytes_ + pointer_bytes)) + pointer_bytes);
  search.limit.spend(node.size());
  expect(node.byte() == kind_);
  const Cursor records = node.part(count * record_bytes_);
  const auto record = [&](uint64_t i) {
    return records.after(i * record_bytes_).part(record_bytes_);
  };
  const auto order = [&](uint64_t i) {
    return search.compare ? search.compare(record(i)) : std::strong_ordering::equal;
  };
  for (uint64_t i = count_passing(count, [&](auto k) { return order(k) < 0; });; ++i) {
    if (depth > 0) {
      Cursor pointer = node.after(i * pointer_bytes);
      const uint64_t child = pointer.address();
      search_node(child, pointer.number(count_bytes_), depth - 1, search);
    }
    if (i == count || order(i) > 0) return;
    search.visit(record(i));
  }
}

}  // namespace shardsmith::hdf5
