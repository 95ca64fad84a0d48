#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <utility>

#include "base/fail.h"
#include "base/heartbeat.h"
#include "io/reader.h"

namespace shardsmith::io {
namespace {

// The loop that both codecs share. A file may end only between members.
class Decompressor : public ByteStream {
 public:
  Decompressor(Reader input, std::string_view codec) : input_(std::move(input)), codec_(codec) {}
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;

  size_t read_some(std::span<char> buffer) override {
    while (true) {
      heartbeat();
      const bool ended = input_.peek(1).empty();
      if (ended && between_members_) return 0;
      const Step step = decode(input_.buffered(), buffer, between_members_);
      input_.consume(step.consumed);
      between_members_ = step.member_ended;
      if (step.produced > 0) return step.produced;
      if (ended && !between_members_) damaged("it is cut off");
    }
  }

  int64_t file_position() const override { return input_.file_position(); }

 protected:
  struct Step {
    size_t consumed;
    size_t produced;
    bool member_ended;
  };

  virtual Step decode(std::string_view input, std::span<char> output, bool starts_member) = 0;

  [[noreturn]] void damaged(std::string_view cause) const {
    fail<DataError>("{}: the {} data is damaged: {}", input_.name(), codec_, cause);
  }

 private:
  Reader input_;
  std::string_view codec_;
  bool between_members_ = false;
};

class Gzip : public Decompressor {
 public:
  explicit Gzip(Reader input) : Decompressor(std::move(input), "gzip") {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }

 private:
  Step decode(std::string_view input, std::span<char> output, bool starts_member) override {
    if (starts_member) {
      // Tape and block devices pad a file with zeros.
      const size_t padding = std::min(input.find_first_not_of('\0'), input.size());
      if (padding > 0) return {padding, 0, true};
      inflateReset(&stream_);
    }
    constexpr size_t kMost = 1 << 30;
    const size_t offered = std::min(input.size(), kMost);
    const size_t room = std::min(output.size(), kMost);
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(offered);
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(room);
    const int result = inflate(&stream_, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
      damaged(stream_.msg != nullptr ? stream_.msg : zError(result));
    }
    return {offered - stream_.avail_in, room - stream_.avail_out, result == Z_STREAM_END};
  }

  z_stream stream_{};
};

class Zstd : public Decompressor {
 public:
  explicit Zstd(Reader input) : Decompressor(std::move(input), "zstd") {
    if (context_ == nullptr) throw std::bad_alloc();
    // Large dumps are often made with `zstd --long=31`.
    ZSTD_DCtx_setParameter(context_, ZSTD_d_windowLogMax, 31);
  }
  ~Zstd() override { ZSTD_freeDCtx(context_); }

 private:
  Step decode(std::string_view input, std::span<char> output, bool /*starts_member*/) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t result = ZSTD_decompressStream(context_, &to, &from);
    if (ZSTD_isError(result) != 0) damaged(ZSTD_getErrorName(result));
    return {from.pos, to.pos, result == 0};
  }

  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

bool starts_zstd(std::string_view head) {
  const bool skippable_frame =
      head.size() == 4 && (head[0] & 0xF0) == 0x50 && head.substr(1) == "\x2a\x4d\x18";
  return skippable_frame || head == "\x28\xb5\x2f\xfd";
}

}  // namespace

Reader decompressed(Reader reader) {
  const std::string name = reader.name();
  const std::string_view head = reader.peek(4);
  if (head.starts_with("\x1f\x8b")) return {std::make_unique<Gzip>(std::move(reader)), name};
  if (starts_zstd(head)) return {std::make_unique<Zstd>(std::move(reader)), name};
  return reader;
}

}  // namespace shardsmith::io
