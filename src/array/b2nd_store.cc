#include <utility>

#include "array/chunked.h"
#include "array/store.h"

namespace shardsmith {
namespace {

const blosc::Geometry& geometry_of(const blosc::Frame& frame) {
  for (const char* name : {"LazyArray", "b2o", "proxy-source"}) {
    if (!frame.has_metalayer(name)) continue;
    fail<DataError>(
        "it is a saved lazy expression or proxy ({}), not an array's values. python-blosc2 can "
        "compute it.",
        name);
  }
  const std::optional<blosc::Geometry>& geometry = frame.geometry();
  if (!geometry)
    throw DataError("it is a Blosc2 frame without the b2nd metalayer, so it has no shape");
  return *geometry;
}

class B2ndStore : public ArrayStore {
 public:
  explicit B2ndStore(BufferPtr contents)
      : contents_(std::move(contents)),
        frame_(std::string_view(*contents_)),
        geometry_(geometry_of(frame_)) {
    shape = geometry_.shape;
    chunks = geometry_.chunks;
    dtype = geometry_.dtype;
  }

  void read(const Selection& selection, char* out, int threads) const override {
    read_frame(frame_, geometry_, selection, out, threads);
  }

  void describe(ArrayInfo& info) const override {
    info.format = "b2nd";
    info.blocks = geometry_.blocks;
    info.stored_bytes = contents_->size();
    for (const uint8_t filter : frame_.filters()) {
      if (filter != 0) info.compression += blosc::filter_name(filter) + ", ";
    }
    info.compression += blosc::codec_name(frame_.codec());
  }

  Attributes attributes() const override { return frame_.attributes(); }

 private:
  BufferPtr contents_;
  blosc::Frame frame_;
  const blosc::Geometry& geometry_;
};

}  // namespace

ArrayStorePtr b2nd_store(BufferPtr contents) {
  return std::make_unique<B2ndStore>(std::move(contents));
}

}  // namespace shardsmith
