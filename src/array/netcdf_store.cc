#include "array/netcdf_store.h"

#include <algorithm>
#include <utility>

#include "array/chunked.h"
#include "array/pieces.h"
#include "base/fail.h"
#include "base/text.h"
#include "formats/netcdf/header.h"

namespace shardsmith {
namespace {

netcdf::Header header_at(const ArrayLocation& place) {
  return netcdf::read_header(io::SparseCopy(place.file(), place.bytes()));
}

std::vector<std::string> names_in(const netcdf::Header& header) {
  std::vector<std::string> names;
  names.reserve(header.variables.size());
  for (const netcdf::Variable& variable : header.variables) names.push_back("/" + variable.name);
  return names;
}

class Netcdf3Store : public ArrayStore {
 public:
  Netcdf3Store(io::FileBytes file, netcdf::Variable variable)
      : file_(std::move(file)), variable_(std::move(variable)) {
    shape = variable_.shape;
    dtype = variable_.dtype;
    if (file_.mapped() && variable_.end() > 0)
      items_ = {file_.mapped()->data_as<char>() + variable_.offset, variable_.strides};
  }

  void read(const Selection& selection, char* out, int threads) const override {
    if (!items_) return read_fetched(selection, out, threads);
    read_selection_ahead(*items_, dtype.bytes, selection);
    copy_selection(*items_, dtype.bytes, selection, out, threads);
  }
  void describe(ArrayInfo& info) const override {
    info.format = "netcdf3";
    info.name = "/" + variable_.name;
    info.stored_bytes = volume(shape, dtype.bytes);
  }
  Attributes attributes() const override { return variable_.attributes; }
  Dims dims() const override { return variable_.dims; }
  const Strided* in_memory() const override { return items_ ? &*items_ : nullptr; }

 private:
  // What is fetched as one: items that lie together, and so within one record.
  Shape slab() const {
    constexpr int64_t kSlabBytes = 16 << 10;
    Shape extents = shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t row_bytes = volume(std::span(shape).subspan(axis + 1), dtype.bytes);
      const bool has_gaps = variable_.strides[axis] != row_bytes;
      extents[axis] = has_gaps ? 1 : std::clamp<int64_t>(kSlabBytes / row_bytes, 1, shape[axis]);
    }
    return extents;
  }

  io::ByteRange range_of_slab(const Shape& position, const Shape& cell) const {
    io::ByteRange range{variable_.offset, dtype.bytes};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const int64_t first = position[axis] * cell[axis];
      range.offset += first * variable_.strides[axis];
      range.length *= std::min(cell[axis], shape[axis] - first);
    }
    return range;
  }

  void read_fetched(const Selection& selection, char* out, int threads) const {
    constexpr int64_t kSlabsAtOnce = 4096;
    const Shape cell = slab();
    for_each_piece(
        selection, cell, kSlabsAtOnce, [&](const Selection& piece, const auto& positions) {
          std::vector<io::ByteRange> ranges;
          ranges.reserve(positions.size());
          for (const Shape& position : positions) ranges.push_back(range_of_slab(position, cell));
          const std::vector<BufferPtr> fetched = file_.read(ranges);
          const auto open = [&](const Shape& position, OpenChunk& opened, Scratch&) {
            const size_t i = std::ranges::lower_bound(positions, position) - positions.begin();
            opened.reset(cell);
            opened.whole = {fetched[i]->data_as<char>()};
          };
          read_chunks({cell, cell, dtype.bytes}, open, piece, out, threads);
        });
  }

  io::FileBytes file_;
  netcdf::Variable variable_;
  std::optional<Strided> items_;
};

}  // namespace

bool is_netcdf3(const ArrayLocation& place) { return netcdf::starts_file(place.bytes()); }

std::vector<std::string> netcdf3_names(const ArrayLocation& place) {
  std::vector<std::string> names = names_in(header_at(place));
  std::ranges::sort(names);
  return names;
}

ArrayStorePtr netcdf3_store(const ArrayLocation& place, const std::optional<std::string>& name) {
  netcdf::Header header = header_at(place);
  const std::vector<std::string> names = names_in(header);
  if (names.empty()) throw DataError("it is classic NetCDF, and holds no variable");
  if (!name && names.size() > 1)
    fail<UsageError>("it has several variables. Name one of {}.", quoted_list(names));
  const std::string path = !name ? names[0] : (name->starts_with('/') ? *name : "/" + *name);
  const auto found = std::ranges::find(names, path);
  if (found == names.end()) {
    fail<UsageError>("it has no variable '{}'.{} Name one of {}.", printable(name.value_or(path)),
                     did_you_mean(path, names), quoted_list(names));
  }
  netcdf::Variable& variable = header.variables[found - names.begin()];
  io::FileBytes file = place.file();
  if (variable.end() > file.size()) {
    fail<DataError>("it is cut off: it has {} bytes, and the variable ends at {}. Copy it again.",
                    file.size(), variable.end());
  }
  return std::make_unique<Netcdf3Store>(std::move(file), std::move(variable));
}

Attributes netcdf3_attributes(const ArrayLocation& place, const std::string& group) {
  if (!group.empty() && group != "/")
    fail<UsageError>("it has no group '{}': classic NetCDF has none", printable(group));
  return header_at(place).attributes;
}

}  // namespace shardsmith
