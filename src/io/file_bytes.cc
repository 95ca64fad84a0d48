#include "io/file_bytes.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/arrow_status.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "io/disk_cache.h"
#include "io/folder.h"

namespace shardsmith::io {
namespace {

using Buffers = std::vector<std::shared_ptr<arrow::Buffer>>;

// A gap this small takes less time to fetch than a request takes to make.
constexpr int64_t kLargestGap = 64 << 10;
// Beyond this size, several requests are faster than one.
constexpr int64_t kLargestRequest = 8 << 20;

// A range's bytes out of pieces of the file, by their offsets, that cover it.
std::shared_ptr<arrow::Buffer> cut_out(
    const std::map<int64_t, std::shared_ptr<arrow::Buffer>>& pieces, ByteRange range) {
  if (range.length == 0) return std::make_shared<arrow::Buffer>(std::string_view(""));
  Buffers parts;
  for (auto piece = std::prev(pieces.upper_bound(range.offset)); range.length > 0; ++piece) {
    const int64_t start = range.offset - piece->first;
    const int64_t length = std::min(range.length, piece->second->size() - start);
    parts.push_back(arrow::SliceBuffer(piece->second, start, length));
    range = {range.offset + length, range.length - length};
  }
  return parts.size() == 1 ? parts[0] : unwrap(arrow::ConcatenateBuffers(parts));
}

}  // namespace

FileBytes::FileBytes(std::shared_ptr<arrow::Buffer> contents)
    : mapped_(std::move(contents)), size_(mapped_->size()) {}

FileBytes::FileBytes(const std::string& path) : FileBytes(path, 0, "") {
  if (mapped_) return;
  const Status found = status(path);
  if (found.kind != Kind::kFile) fail<NotFoundError>("{} does not exist", printable(path, 1000));
  size_ = found.size;
  version_ = std::to_string(found.modified);
}

FileBytes::FileBytes(const std::string& path, int64_t size, const std::string& version)
    : mapped_(capabilities(path).maps ? map_file(path) : nullptr),
      url_(mapped_ ? "" : path),
      version_(mapped_ ? "" : version),
      size_(mapped_ ? mapped_->size() : size) {}

std::shared_ptr<arrow::Buffer> FileBytes::read(int64_t offset, int64_t length) const {
  const ByteRange range{offset, length};
  return read({&range, 1})[0];
}

Buffers FileBytes::read(std::span<const ByteRange> ranges) const {
  for (const auto [offset, length] : ranges) {
    if (offset < 0 || length < 0 || offset > size_ - length) {
      throw DataError("it is cut off, or an offset points outside it");
    }
  }
  Buffers result;
  result.reserve(ranges.size());
  if (mapped_) {
    for (const auto [offset, length] : ranges)
      result.push_back(arrow::SliceBuffer(mapped_, offset, length));
    return result;
  }
  const std::unique_ptr<DiskCache> cache =
      version_.empty() ? nullptr : DiskCache::from_environment();
  if (!cache) return fetch(ranges);

  constexpr int64_t kBlock = DiskCache::kBlockBytes;
  const auto key_of = [&](int64_t offset) {
    return hash128(fmt::format("{} {} {} {}", offset, size_, version_, url_));
  };
  std::map<int64_t, std::shared_ptr<arrow::Buffer>> blocks;
  std::vector<ByteRange> missing;
  for (const auto [offset, length] : ranges) {
    for (int64_t at = offset / kBlock * kBlock; length > 0 && at < offset + length; at += kBlock) {
      if (blocks.contains(at)) continue;
      const int64_t bytes = std::min(kBlock, size_ - at);
      blocks[at] = cache->find(key_of(at), bytes);
      if (!blocks[at]) missing.push_back({at, bytes});
    }
  }
  const Buffers fetched = fetch(missing);
  for (size_t i = 0; i < missing.size(); ++i) {
    cache->put(key_of(missing[i].offset), std::string_view(*fetched[i]));
    blocks[missing[i].offset] = fetched[i];
  }
  for (const ByteRange& range : ranges) result.push_back(cut_out(blocks, range));
  return result;
}

Buffers FileBytes::fetch(std::span<const ByteRange> ranges) const {
  std::vector<ByteRange> sorted(ranges.begin(), ranges.end());
  std::ranges::sort(sorted, {}, &ByteRange::offset);
  std::vector<ByteRange> requests;
  int64_t covered = -kLargestGap - 1;
  for (const auto [offset, length] : sorted) {
    if (length == 0) continue;
    if (offset - covered > kLargestGap) requests.push_back({covered = offset, 0});
    while (covered < offset + length) {
      if (requests.back().length == kLargestRequest) requests.push_back({covered, 0});
      const int64_t more =
          std::min(offset + length - covered, kLargestRequest - requests.back().length);
      requests.back().length += more;
      covered += more;
    }
  }
  Buffers answers(requests.size());
  const Storage& storage = storage_of(url_);
  parallel_for(requests.size(), {storage.can().requests_in_flight, Threads::kBlockingIo},
               [&](size_t i) {
                 answers[i] = storage.get(url_, size_, requests[i].offset, requests[i].length);
               });
  std::map<int64_t, std::shared_ptr<arrow::Buffer>> pieces;
  for (size_t i = 0; i < requests.size(); ++i)
    pieces.emplace(requests[i].offset, std::move(answers[i]));
  Buffers result;
  result.reserve(ranges.size());
  for (const ByteRange& range : ranges) result.push_back(cut_out(pieces, range));
  return result;
}

}  // namespace shardsmith::io
