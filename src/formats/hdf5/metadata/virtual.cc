#include "formats/hdf5/metadata/virtual.h"

#include "formats/hdf5/metadata/checksum.h"
#include "formats/hdf5/metadata/heaps.h"

namespace shardsmith::hdf5 {
namespace {

// Sums of a few such indices cannot overflow.
int64_t index_from(Cursor& fields, uint64_t width) {
  const uint64_t index = fields.number(width);
  expect(index < uint64_t{1} << 60);
  return static_cast<int64_t>(index);
}

int64_t extent_from(Cursor& fields, uint64_t width) {
  Cursor field = fields.part(width);
  const bool is_unlimited = field.rest().find_first_not_of('\xFF') == std::string_view::npos;
  return is_unlimited ? Stripes::kUnlimited : index_from(field, width);
}

std::vector<Hyperslab> read_hyperslabs(Cursor& fields, uint64_t version) {
  const bool is_regular = version > 1 && (fields.byte() & 1) != 0;
  const uint64_t width = version == 1 ? 4 : version == 2 ? 8 : fields.byte();
  fields.take(version == 1 ? 8 : version == 2 ? 4 : 0);
  const uint64_t rank = fields.number(4);
  expect(rank > 0 && rank <= 32 && width > 0 && width <= 8);
  std::vector<Hyperslab> slabs;
  for (uint64_t left = is_regular ? 1 : fields.number(width); left > 0; --left) {
    Hyperslab& slab = slabs.emplace_back(rank);
    for (Stripes& axis : slab) {
      axis.start = index_from(fields, width);
      if (!is_regular) continue;
      axis.stride = index_from(fields, width);
      axis.count = extent_from(fields, width);
      axis.block = extent_from(fields, width);
      expect(axis.count != 0 && axis.block != 0 &&
             (axis.count == 1 || (axis.block > 0 && axis.stride >= axis.block)));
    }
    // A box has its last corner after its first.
    for (size_t i = 0; !is_regular && i < rank; ++i) {
      slab[i].block = index_from(fields, width) + 1 - slab[i].start;
      expect(slab[i].block > 0);
    }
  }
  return slabs;
}

Selected read_selected(Cursor& fields) {
  enum Kind : uint8_t { kNone, kPoints, kHyperslabs, kAll };
  const uint64_t kind = fields.number(4);
  const uint64_t version = fields.version("a selection", 1, kind == kHyperslabs ? 3 : 1);
  fields.take(3);
  if (kind == kHyperslabs) return {false, read_hyperslabs(fields, version)};
  expect(kind == kNone || kind == kAll);
  fields.take(8);
  return {kind == kAll};
}

}  // namespace

std::vector<Mapping> read_mappings(const File& file, const Layout& layout) {
  std::vector<Mapping> mappings;
  if (layout.address == kUndefined) return mappings;
  Cursor block(GlobalHeap(file).object(layout.address, layout.heap_object), file.widths());
  Cursor fields = block.part(block.size() - 4);
  expect(kIsFuzzing || lookup3(fields.rest()) == block.number(4));
  const bool has_flags = fields.version("a virtual dataset", 0, 1) == 1;
  // A name may be given as the number of an earlier mapping that has it.
  const auto name = [&](bool is_repeated, std::string_view Mapping::* member) {
    if (!is_repeated) return fields.text();
    const uint64_t earlier = fields.length();
    expect(earlier < mappings.size());
    return mappings[earlier].*member;
  };
  for (uint64_t left = fields.length(); left > 0; --left) {
    const uint64_t flags = has_flags ? fields.byte() : 0;
    expect(flags < 8);
    mappings.push_back({flags & 4 ? "." : name(flags & 1, &Mapping::file),
                        name(flags & 2, &Mapping::dataset), read_selected(fields),
                        read_selected(fields)});
  }
  return mappings;
}

}  // namespace shardsmith::hdf5
