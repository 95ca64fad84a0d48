#include <algorithm>
#include <utility>

#include "array/chunked.h"
#include "array/store.h"
#include "io/file.h"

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

 protected:
  BufferPtr contents_;
  blosc::Frame frame_;
  const blosc::Geometry& geometry_;
};

class RemoteB2ndStore : public B2ndStore {
 public:
  /// `outline` is the frame with nothing where its chunks lie, which is `area`.
  RemoteB2ndStore(BufferPtr outline, io::FileBytes file, io::ByteRange area)
      : B2ndStore(std::move(outline)),
        file_(std::move(file)),
        area_(area),
        ends_(frame_.offsets()) {
    ends_.push_back(area.length);
    std::ranges::sort(ends_);
  }

  void read(const Selection& selection, char* out, int threads) const override {
    constexpr int kChunksAtOnce = 16;
    const Shape grid = grid_of(shape, chunks);
    const auto open = [&](const Shape& position, OpenChunk& opened, Scratch& scratch) {
      open_blosc_chunk(fetch(number_of(position, grid), opened.fetched), geometry_.blocks,
                       dtype.bytes, opened, opened.rooms[0], scratch);
    };
    read_chunks({chunks, chunks, dtype.bytes}, open, selection, out,
                std::max(threads, kChunksAtOnce));
  }

 private:
  blosc::Chunk fetch(int64_t number, BufferPtr& bytes) const {
    const int64_t start = frame_.offsets()[number];
    if (start < 0 || start >= area_.length) return frame_.chunk(number);
    bytes = file_.read(area_.offset + start, *std::ranges::upper_bound(ends_, start) - start);
    return frame_.chunk_in(std::string_view(*bytes));
  }

  io::FileBytes file_;
  io::ByteRange area_;
  std::vector<int64_t> ends_;
};

}  // namespace

ArrayStorePtr remote_b2nd_store(const io::FileBytes& file, const BufferPtr& head) {
  const auto [start, length] = blosc::Frame::chunks_area(std::string_view(*head));
  if (start < 0 || length < 0 || start > file.size() - length) throw DataError("it is cut off");
  const BufferPtr outline = io::reserve_memory(file.size());
  for (const io::ByteRange part :
       {io::ByteRange{0, start}, {start + length, file.size() - start - length}}) {
    const BufferPtr bytes =
        part.offset == 0 && start <= head->size() ? head : file.read(part.offset, part.length);
    std::copy_n(bytes->data(), part.length, outline->mutable_data() + part.offset);
  }
  return std::make_unique<RemoteB2ndStore>(outline, file, io::ByteRange{start, length});
}

ArrayStorePtr b2nd_store(BufferPtr contents) {
  return std::make_unique<B2ndStore>(std::move(contents));
}

}  // namespace shardsmith
