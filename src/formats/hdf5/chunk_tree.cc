// HDF5 File Format Specification, version 3: III.A.1 (B-trees), IV.A.1 (object headers) and
// IV.A.2.i (the layout message). Numbers are little-endian.

#include "formats/hdf5/chunk_tree.h"

#include <vector>

#include "formats/checked_bytes.h"
#include "shardsmith/error.h"

namespace shardsmith::hdf5 {
namespace {

constexpr uint64_t kUndefined = UINT64_MAX;
constexpr uint64_t kLayout = 0x08;
constexpr uint64_t kContinuation = 0x10;

[[noreturn]] void damaged() { throw DataError("its index of chunks is damaged"); }
using Bytes = CheckedBytes<damaged>;

std::optional<Bytes> find_layout(Bytes file, uint64_t header) {
  const bool old = file.text(header, 4) != "OHDR";
  const uint64_t flags = old ? 0 : file.little(header + 5, 1);
  const uint64_t size_at =
      old ? header + 8 : header + 6 + (flags & 0x20 ? 16 : 0) + (flags & 0x10 ? 4 : 0);
  const size_t size_width = old ? 4 : 1 << (flags & 3);
  const size_t type_width = old ? 2 : 1;
  const size_t lead = old ? 8 : flags & 0x04 ? 6 : 4;
  std::vector<Bytes> blocks = {
      file.part(old ? header + 16 : size_at + size_width, file.little(size_at, size_width))};
  // The limit ends a loop of continuations.
  for (size_t i = 0; i < blocks.size() && i < 65'536; ++i) {
    for (Bytes rest = blocks[i]; rest.size() >= lead;) {
      const uint64_t type = rest.little(0, type_width);
      const Bytes body = rest.part(lead, rest.little(type_width, 2));
      rest.take(lead + body.size());
      if (type == kLayout) return body;
      if (type != kContinuation) continue;
      // A new block has a signature before it and a checksum after.
      const Bytes block = file.part(body.little(0, 8), body.little(8, 8));
      blocks.push_back(old ? block : block.part(4, block.size() - 8));
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ChunkTree> ChunkTree::find(std::string_view file, uint64_t header) {
  const std::optional<Bytes> layout = find_layout(Bytes(file), header);
  const uint64_t version = layout ? layout->little(0, 1) : 0;
  if (!layout || version == 0 || version > 3) return std::nullopt;
  return ChunkTree(file, layout->little(version == 3 ? 3 : 8, 8));
}

// A node is "TREE", its type, its level, its number of children, two siblings, and then keys and
// children in turn. A key is a chunk's size, its filter mask, and its origin with a zero added.
std::optional<StoredChunk> ChunkTree::chunk_at(const Shape& origin) const {
  const size_t key_bytes = 8 + (8 * (origin.size() + 1));
  const size_t entry_bytes = key_bytes + 8;
  const Bytes file(file_);
  uint64_t level_above = 256;
  for (uint64_t node = root_; node != kUndefined;) {
    if (file.text(node, 5) != "TREE\1") damaged();
    const uint64_t level = file.little(node + 5, 1);
    if (level >= level_above) damaged();
    level_above = level;
    const uint64_t count = file.little(node + 6, 2);
    const Bytes entries = file.part(node + 24, count * entry_bytes);
    const auto compare = [&](uint64_t entry) {
      for (size_t axis = 0; axis < origin.size(); ++axis) {
        const uint64_t start = entries.little((entry * entry_bytes) + 8 + (8 * axis), 8);
        if (const auto order = start <=> static_cast<uint64_t>(origin[axis]); order != 0)
          return order;
      }
      return std::strong_ordering::equal;
    };
    uint64_t not_above = 0;
    for (uint64_t above = count; not_above < above;) {
      const uint64_t middle = (not_above + above) / 2;
      compare(middle) > 0 ? above = middle : not_above = middle + 1;
    }
    if (not_above == 0) break;
    const Bytes entry = entries.from((not_above - 1) * entry_bytes);
    node = entry.little(key_bytes, 8);
    if (level > 0) continue;
    if (compare(not_above - 1) != 0) break;
    return StoredChunk{file.text(node, entry.little(0, 4)),
                       static_cast<uint32_t>(entry.little(4, 4))};
  }
  return std::nullopt;
}

}  // namespace shardsmith::hdf5
