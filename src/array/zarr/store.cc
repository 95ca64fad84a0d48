#include "array/zarr/store.h"

#include <algorithm>

#include "array/pieces.h"
#include "array/zarr/piece_reader.h"
#include "formats/zarr/find_array.h"
#include "formats/zarr/texts.h"
#include "io/folder.h"

namespace shardsmith {
namespace {

// zarr-python once nested its keys without saying so, and every chunk would then seem absent.
bool has_nested_keys(const zarr::Node& node, size_t rank) {
  if (node.version != 2 || rank < 2 || node.document.contains("dimension_separator") ||
      io::capabilities(node.folder).is_remote) {
    return false;
  }
  return io::status(io::join(node.folder, "0")).kind == io::Kind::kFolder;
}

class ZarrStore : public ArrayStore {
 public:
  explicit ZarrStore(zarr::NamedArray found)
      : node_(std::move(found.node)),
        name_(std::move(found.name)),
        array_(node_),
        files_(node_, array_),
        attributes_(zarr::attributes_of(node_, array_)),
        dims_(zarr::dims_of(node_, array_.shape.size())) {
    shape = array_.shape;
    chunks = array_.cells[0];
    dtype = array_.dtype;
    if (has_nested_keys(node_, shape.size())) array_.separator = '/';
    const bool may_look_up = !name_.empty() || !io::capabilities(node_.folder).is_remote;
    if (dims_.empty() && shape.size() > 1 && may_look_up)
      dims_ = zarr::dims_of_image(node_, shape.size());
  }

  void read(const Selection& selection, char* out, int threads) const override {
    constexpr int64_t kPieceBytes = 256 << 20;
    const int64_t most = std::clamp<int64_t>(kPieceBytes / volume(array_.chunks(), dtype.bytes),
                                             std::min(threads, 16), 4096);
    for_each_piece(selection, array_.chunks(), most,
                   [&](const Selection& piece, const std::vector<Shape>& positions) {
                     read_zarr_piece(array_, files_, piece, positions, out, threads);
                   });
  }

  void describe(ArrayInfo& info) const override {
    info.format = fmt::format("zarr{}", array_.version);
    info.name = name_;
    if (!array_.shardings.empty()) info.blocks = array_.chunks();
    info.compression = array_.compression;
    info.stored_bytes = files_.stored_bytes();
  }

  Attributes attributes() const override { return attributes_; }
  Dims dims() const override { return dims_; }

 private:
  zarr::Node node_;
  std::string name_;
  zarr::Metadata array_;
  zarr::ChunkFiles files_;
  Attributes attributes_;
  Dims dims_;
};

}  // namespace

bool is_zarr(const ArrayLocation& place) { return !place.contents && zarr::is_node(place.path); }

std::vector<std::string> zarr_names(const ArrayLocation& place) {
  const zarr::Node root = zarr::root_at(place.path);
  return root.is_array ? std::vector<std::string>{""} : zarr::list_arrays(root);
}

ArrayStorePtr zarr_store(const ArrayLocation& place, const std::optional<std::string>& name) {
  // Chunks are opened later, when the working folder may be another.
  return std::make_unique<ZarrStore>(zarr::find_array(io::canonical(place.path), name));
}

Attributes zarr_group_attributes(const ArrayLocation& place, const std::string& group) {
  const zarr::Node root = zarr::root_at(place.path);
  const std::string name = zarr::clean_name(group);
  if (root.is_array && name.empty()) return {};
  const std::optional<zarr::Node> found = zarr::find_below(root, name);
  if (!found || found->is_array) fail<UsageError>("it has no group '{}'", printable(group));
  return zarr::attributes_of(*found);
}

std::optional<TextArray> zarr_texts(const std::string& path, const std::string& name) {
  const zarr::Node node = zarr::find_array(path, name).node;
  std::optional<zarr::TextValues> values = zarr::read_texts(node);
  if (!values) return std::nullopt;
  Attributes attributes = zarr::attributes_of(node);
  attributes.erase(kDimsAttribute);
  return TextArray{values->shape, std::move(values->texts), std::move(attributes),
                   zarr::dims_of(node, values->shape.size())};
}

}  // namespace shardsmith
