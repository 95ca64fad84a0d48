#include "array/hdf5_virtual.h"

#include <algorithm>

#include "array/selection_parts.h"
#include "base/heartbeat.h"
#include "base/text.h"
#include "formats/hdf5/convert.h"
#include "formats/hdf5/names.h"
#include "formats/hdf5/other_files.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

using hdf5::Stripes;

constexpr int kDeepestSource = 16;
// How many numbers past the end of a series of sources are tried, to tell its end from a gap.
constexpr int64_t kWidestGap = 16;

// A source of another dtype than the dataset's.
class ConvertedStore : public ArrayStore {
 public:
  ConvertedStore(VirtualSources::Source source, const Dtype& to) : source_(std::move(source)) {
    dtype = to;
    std::string item(std::max(to.bytes, source_->dtype.bytes), '\0');
    hdf5::convert_items(source_->dtype, to, 1, item.data());
  }

  void read(const Selection& selection, char* out, int threads) const override {
    const Selection in = packed_together(selection, source_->dtype.bytes);
    const BufferPtr room = allocate<char>(std::max(in.bytes, selection.bytes));
    char* const items = room->mutable_data_as<char>();
    source_->read(in, items, threads);
    hdf5::convert_items(source_->dtype, dtype, selection.bytes / dtype.bytes, items);
    spread_out(items, selection, dtype.bytes, out, threads);
  }
  void describe(ArrayInfo& info) const override { source_->describe(info); }
  Attributes attributes() const override { return source_->attributes(); }

 private:
  VirtualSources::Source source_;
};

std::string name_for_block(std::string_view pattern, int64_t block) {
  std::string name;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const bool is_escaped = pattern[at] == '%' && at + 1 < pattern.size();
    if (is_escaped) ++at;
    name += is_escaped && pattern[at] == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
  }
  return name;
}

// Or -1.
int unlimited_axis(const hdf5::Selected& selected) {
  if (selected.slabs.size() != 1) return -1;
  const hdf5::Hyperslab& slab = selected.slabs[0];
  const auto found = std::ranges::find_if(slab, &Stripes::is_unlimited);
  return found == slab.end() ? -1 : static_cast<int>(found - slab.begin());
}

int64_t indices_below(const Stripes& unlimited, int64_t extent) {
  const int64_t room = std::max<int64_t>(extent - unlimited.start, 0);
  if (unlimited.count == 1) return room;
  return (room / unlimited.stride * unlimited.block) +
         std::min(room % unlimited.stride, unlimited.block);
}

std::vector<IndexRun> first_indices(const Stripes& axis, int64_t length, int64_t& allowance) {
  if (axis.count == 1 || axis.stride == axis.block) return {{axis.start, 1, length}};
  const int64_t blocks = divide_up(length, axis.block);
  volume(std::array{blocks, axis.stride});
  if (axis.block == 1) return {{axis.start, axis.stride, length}};
  spend_runs(blocks, allowance);
  std::vector<IndexRun> runs(blocks);
  for (int64_t i = 0; i < blocks; ++i)
    runs[i] = {axis.start + (i * axis.stride), 1, std::min(axis.block, length - (i * axis.block))};
  return runs;
}

// An unlimited axis gives its first `length` indices. It is empty if that selects nothing.
Region region_of(const hdf5::Selected& selected, const Shape& shape, int64_t length,
                 int64_t& allowance) {
  if (selected.is_all) return volume(shape) > 0 ? Region{whole_lattice(shape)} : Region();
  Region region;
  for (const hdf5::Hyperslab& slab : selected.slabs) {
    Lattice& lattice = region.emplace_back();
    for (const Stripes& axis : slab) {
      if (axis.is_unlimited() && length == 0) return {};
      lattice.push_back(first_indices(
          axis, axis.is_unlimited() ? length : volume(std::array{axis.count, axis.block}),
          allowance));
    }
  }
  return region;
}

// The least shape that holds it.
Shape bounds_of(const Region& region) {
  Shape bounds(region[0].size());
  for (const Lattice& lattice : region) {
    for (size_t i = 0; i < bounds.size(); ++i)
      bounds[i] = std::max(bounds[i], lattice[i].back().last() + 1);
  }
  return bounds;
}

}  // namespace

// Joins the mappings of one dataset. Shapes here lack the axes of an array type.
class VirtualSources::Builder {
 public:
  Builder(VirtualSources& sources, const hdf5::Dataset& dataset)
      : sources_(sources),
        dataset_(dataset),
        element_(dataset.shape.begin() + static_cast<int64_t>(dataset.rank()), dataset.shape.end()),
        stated_(dataset.shape.begin(), dataset.shape.end() - std::ssize(element_)),
        filled_(stated_.size()),
        grows_(stated_.size()) {}

  void add(const hdf5::Mapping& mapping) {
    if (!mapping.place.is_all && mapping.place.slabs.empty()) return;
    hdf5::expect(mapping.place.is_all || mapping.place.slabs[0].size() == stated_.size());
    const int axis = unlimited_axis(mapping.place);
    if (axis >= 0) grows_[axis] = true;
    if (axis < 0 || unlimited_axis(mapping.taken) >= 0) return add_block(mapping, mapping.place, 0);
    const Stripes& series = mapping.place.slabs[0][axis];
    hdf5::expect(series.count == Stripes::kUnlimited &&
                 names_at(mapping, 0) != names_at(mapping, 1));
    hdf5::Selected place = mapping.place;
    Stripes& block = place.slabs[0][axis] = {.start = series.start, .block = series.block};
    int64_t number = 0;
    do {
      add_block(mapping, place, number++);
      block.start = volume({}, block.start + series.stride);
    } while (has_source(mapping, number));
    for (int64_t later = number + 1; later <= number + kWidestGap; ++later) {
      if (has_source(mapping, later)) require(mapping, number);
    }
    series_ends_.push_back({&mapping, number, axis, block.start});
  }

  Mosaic finish(Shape& shape) && {
    for (size_t i = 0; i < stated_.size(); ++i) {
      if (grows_[i]) shape[i] = filled_[i];
      hdf5::expect(filled_[i] <= shape[i]);
    }
    for (const SeriesEnd& end : series_ends_) {
      if (end.index < shape[end.axis]) require(*end.mapping, end.number);
    }
    return std::move(mosaic_);
  }

 private:
  using Names = std::pair<std::string, std::string>;
  /// The first source that a series lacks, and where it would lie.
  struct SeriesEnd {
    const hdf5::Mapping* mapping;
    int64_t number;
    int axis;
    int64_t index;
  };

  static Names names_at(const hdf5::Mapping& mapping, int64_t number) {
    return {name_for_block(mapping.file, number), name_for_block(mapping.dataset, number)};
  }

  [[noreturn]] static void refuse(const Names& names, std::string_view problem) {
    fail<DataError>("it takes values from {}{}, {}",
                    names.first == "." ? "" : printable(names.first, 1000) + ":",
                    printable(names.second), problem);
  }

  Source find(const Names& names, std::string& problem) {
    return sources_.find(dataset_.object.file(), names.first, names.second, problem);
  }

  bool has_source(const hdf5::Mapping& mapping, int64_t number) {
    std::string problem;
    const bool found = find(names_at(mapping, number), problem) != nullptr;
    if (problem.starts_with("which cannot")) refuse(names_at(mapping, number), problem);
    return found;
  }

  Source require(const hdf5::Mapping& mapping, int64_t number) {
    std::string problem;
    Source source = find(names_at(mapping, number), problem);
    if (!source) refuse(names_at(mapping, number), problem);
    return source;
  }

  void add_block(const hdf5::Mapping& mapping, const hdf5::Selected& selected, int64_t number) {
    heartbeat();
    Source source = require(mapping, number);
    Shape extents = source->shape;
    const size_t rank = extents.size() - element_.size();
    if (extents.size() < element_.size() ||
        !std::ranges::equal(std::span(extents).subspan(rank), element_) ||
        (!mapping.taken.slabs.empty() && mapping.taken.slabs[0].size() != rank)) {
      refuse(names_at(mapping, number), "which has other axes than it is said to have");
    }
    extents.resize(rank);
    const int axis = unlimited_axis(mapping.taken);
    const int64_t length =
        axis < 0 ? 0 : indices_below(mapping.taken.slabs[0][axis], extents[axis]);
    int64_t& allowance = sources_.runs_left_;
    const Region place = region_of(selected, stated_, length, allowance);
    if (place.empty()) return;
    const Region taken = region_of(mapping.taken, extents, length, allowance);
    if (item_count(taken) < item_count(place) ||
        !std::ranges::equal(bounds_of(taken), extents, std::less_equal())) {
      refuse(names_at(mapping, number), "which is smaller than the part that is taken from it");
    }
    std::ranges::transform(filled_, bounds_of(place), filled_.begin(), std::ranges::max);
    if (source->dtype.text() != dataset_.dtype.text())
      source = std::make_shared<ConvertedStore>(source, dataset_.dtype);
    for (Pairing& pairing : pair_up(place, taken, allowance))
      mosaic_.add(source, std::move(pairing));
  }

  VirtualSources& sources_;
  const hdf5::Dataset& dataset_;
  Shape element_;
  Shape stated_;
  Shape filled_;
  std::vector<bool> grows_;
  std::vector<SeriesEnd> series_ends_;
  Mosaic mosaic_;
};

Mosaic VirtualSources::mosaic_of(const hdf5::Dataset& dataset, Shape& shape) {
  if (++depth_ > kDeepestSource)
    fail<DataError>("its virtual sources form a loop, or are nested {} deep", kDeepestSource);
  const hdf5::Object& object = dataset.object;
  const auto mappings =
      hdf5::read_mappings(*object.file(), hdf5::read_layout(object.get(hdf5::Message::kLayout)));
  Builder builder(*this, dataset);
  for (const hdf5::Mapping& mapping : mappings) builder.add(mapping);
  --depth_;
  return std::move(builder).finish(shape);
}

VirtualSources::Source VirtualSources::find(const hdf5::FilePtr& holder, const std::string& file,
                                            const std::string& name, std::string& problem) {
  hdf5::FilePtr opened = file == "." ? holder : nullptr;
  if (!opened && holder->is_local()) {
    problem = "which is gone. Restore it.";
    for (const std::string& path : hdf5::files_named(file, holder->path(), "HDF5_VDS_PREFIX")) {
      try {
        hdf5::FilePtr& known = files_[io::canonical(path)];
        if (!known) known = hdf5::File::open(path, io::FileBytes(path));
        opened = known;
        break;
      } catch (const DataError& error) {
        problem = fmt::format("which cannot be opened: {}", error.what());
      }
    }
  } else if (!opened) {
    problem = hdf5::kNeedsLocalFile;
  }
  if (!opened) return nullptr;
  const std::optional<hdf5::Object> object = hdf5::find_object(opened, name);
  problem = "and that file has no such dataset. Restore it.";
  if (!object || !object->is_dataset()) return nullptr;
  Source& source = sources_[{object->file().get(), object->address()}];
  if (!source) source = open_(*object, *this);
  return source;
}

}  // namespace shardsmith
