#include "io/reader.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace shardsmith::io {
namespace {

constexpr size_t kFirstBlockBytes = 16 << 10;
constexpr size_t kBlockBytes = 256 << 10;

}  // namespace

Reader::Reader(std::unique_ptr<ByteStream> stream, std::string name)
    : stream_(std::move(stream)), name_(std::move(name)) {}

Reader::Reader(InputFile file, std::string name)
    : Reader(std::move(file).release(), std::move(name)) {}

void Reader::Free::operator()(char* bytes) const { std::free(bytes); }

bool Reader::extend() {
  if (ended_) return false;
  const size_t kept = end_ - begin_;
  const size_t block = total_ == 0 ? kFirstBlockBytes : kBlockBytes;
  if (capacity_ - end_ < block / 4) {
    if (kept > 0 && begin_ > 0) std::memmove(buffer_.get(), buffer_.get() + begin_, kept);
    begin_ = 0;
    end_ = kept;
    if (const size_t wanted = kept + std::max(block, kept / 4); wanted > capacity_) {
      void* const grown = std::realloc(buffer_.get(), wanted);
      if (grown == nullptr) throw std::bad_alloc();
      std::ignore = buffer_.release();
      buffer_.reset(static_cast<char*>(grown));
      capacity_ = wanted;
    }
  }
  const size_t count = stream_->read_some({buffer_.get() + end_, capacity_ - end_});
  end_ += count;
  total_ += static_cast<int64_t>(count);
  ended_ = count == 0;
  return !ended_;
}

std::string_view Reader::peek(size_t bytes) {
  while (end_ - begin_ < bytes && extend()) {
  }
  return buffered().substr(0, bytes);
}

size_t Reader::read(std::span<char> buffer) {
  size_t total = 0;
  while (total < buffer.size() && (begin_ < end_ || extend())) {
    const size_t count = buffered().copy(buffer.data() + total, buffer.size() - total);
    consume(count);
    total += count;
  }
  return total;
}

int64_t Reader::file_position() const {
  if (total_ == 0) return 0;
  const double consumed = 1 - (static_cast<double>(end_ - begin_) / static_cast<double>(total_));
  return static_cast<int64_t>(consumed * static_cast<double>(stream_->file_position()));
}

Reader reader_of(std::string_view bytes, std::string name) {
  class ViewStream : public ByteStream {
   public:
    explicit ViewStream(std::string_view bytes) : bytes_(bytes) {}

    size_t read_some(std::span<char> buffer) override {
      const size_t count = bytes_.copy(buffer.data(), buffer.size(), position_);
      position_ += count;
      return count;
    }
    int64_t file_position() const override { return static_cast<int64_t>(position_); }

   private:
    std::string_view bytes_;
    size_t position_ = 0;
  };
  return {std::make_unique<ViewStream>(bytes), std::move(name)};
}

}  // namespace shardsmith::io
