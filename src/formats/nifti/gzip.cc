#include "formats/nifti/gzip.h"

#include <libdeflate.h>

#include "base/fail.h"
#include "base/units.h"
#include "io/reader.h"

namespace shardsmith::nifti {
namespace {

io::Reader stream_of(std::string_view stored) {
  return io::decompressed(io::reader_of(stored, "it cannot be expanded"));
}

// libdeflate is the faster by far, but it cannot be interrupted, and does not say what is wrong.
bool expand_at_once(std::string_view stored, std::span<char> out) {
  constexpr size_t kMostAtOnce = 1 << 30;
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> context(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return context && out.size() <= kMostAtOnce &&
         libdeflate_gzip_decompress(context.get(), stored.data(), stored.size(), out.data(),
                                    out.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace

std::string first_bytes(std::string_view stored, size_t count) {
  return std::string(is_gzip(stored) ? stream_of(stored).peek(count) : stored.substr(0, count));
}

BufferPtr expanded(const BufferPtr& stored, int64_t size) {
  // The most that deflate can gain.
  constexpr int64_t kMostGain = 1032;
  const std::string_view bytes(*stored);
  if (size > kMostExpandedBytes) {
    fail<DataError>("it expands to {}, past the limit of 16 GiB. Unpack it with gunzip.",
                    format_size(size));
  }
  if (size / kMostGain > stored->size())
    fail<DataError>("it is cut off: it cannot hold the {} bytes that its header promises", size);
  BufferPtr all = allocate<char>(size);
  if (expand_at_once(bytes, all->mutable_span_as<char>())) return all;
  io::Reader stream = stream_of(bytes);
  const auto count = static_cast<int64_t>(stream.read(all->mutable_span_as<char>()));
  if (count < size) return arrow::SliceBuffer(all, 0, count);
  // The last checksum follows whatever else the file has.
  while (stream.extend()) stream.consume(stream.buffered().size());
  return all;
}

}  // namespace shardsmith::nifti
