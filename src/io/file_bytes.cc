#include "io/file_bytes.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <map>

#include "base/arrow_status.h"
#include "base/fail.h"
#include "base/text.h"
#include "io/disk_cache.h"
#include "io/folder.h"

namespace shardsmith::io {
namespace {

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

Status existing_file(const std::string& path) {
  Status found = storage_of(path).look_for_file(path);
  // Of a map, opening the file names the cause.
  if (found.kind != Kind::kFile && !capabilities(path).maps) {
    fail<NotFoundError>("{} does not exist", printable(path, 1000));
  }
  return found;
}

}  // namespace

FileBytes::FileBytes(std::shared_ptr<arrow::Buffer> contents)
    : mapped_(std::move(contents)), status_{Kind::kFile, mapped_->size()} {}

FileBytes::FileBytes(const std::string& path) : FileBytes(path, existing_file(path)) {}

FileBytes::FileBytes(const std::string& path, Status known)
    : path_(path), version_(known.tag), status_(std::move(known)) {
  if (version_.empty() && (status_.modified != 0 || !is_remote()))
    version_ = std::to_string(status_.modified);
  if (capabilities(path).maps) map();
}

FileBytes::FileBytes(const std::string& path, int64_t size, std::string version)
    : path_(path), version_(std::move(version)), status_{Kind::kFile, size} {
  const Capabilities& can = capabilities(path);
  if (can.maps) map();
  if (!can.maps && !can.is_remote) status_ = existing_file(path);
}

FileBytes FileBytes::without_cache() && {
  version_.clear();
  return std::move(*this);
}

void FileBytes::map() {
  mapped_ = map_file(path_);
  status_.size = mapped_->size();
}

std::string FileBytes::identity() const {
  return version_.empty() ? "" : fmt::format("{} {} {}", size(), version_, path_);
}

std::shared_ptr<arrow::Buffer> FileBytes::read(int64_t offset, int64_t length) const {
  const ByteRange range{offset, length};
  return read({&range, 1})[0];
}

Buffers FileBytes::read(std::span<const ByteRange> ranges) const {
  for (const auto [offset, length] : ranges) {
    if (offset < 0 || length < 0 || offset > size() - length) {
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
  const auto cache = version_.empty() ? std::nullopt : DiskCache::from_environment();
  if (!cache) return fetch(ranges);

  constexpr int64_t kBlock = DiskCache::kBlockBytes;
  const auto key_of = [&](int64_t offset) { return fmt::format("{} {}", offset, identity()); };
  std::map<int64_t, std::shared_ptr<arrow::Buffer>> blocks;
  std::vector<ByteRange> missing;
  for (const auto [offset, length] : ranges) {
    for (int64_t at = offset / kBlock * kBlock; length > 0 && at < offset + length; at += kBlock) {
      if (blocks.contains(at)) continue;
      const int64_t bytes = std::min(kBlock, size() - at);
      const auto& block = blocks[at] = unwrap(arrow::AllocateBuffer(bytes));
      if (!cache->find(key_of(at), block->mutable_span_as<char>())) missing.push_back({at, bytes});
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

void FileBytes::expect_move(std::string path) {
  if (mapped_) return;
  // A store gives a copy another tag and time.
  if (is_remote()) status_ = {Kind::kFile, size()};
  move_ = std::make_shared<Move>();
  move_->path = std::move(path);
}

Buffers FileBytes::get_all(std::span<const ByteRange> requests) const {
  const auto from = [&](bool is_moved) {
    return storage_of(path_).get_all(is_moved ? move_->path : path_, status_, requests);
  };
  const bool was_moved = move_ && move_->has_happened;
  const auto is_at_the_other = [&] { return move_ && is_file(was_moved ? path_ : move_->path); };
  try {
    return from(was_moved);
  } catch (const NotFoundError&) {
    if (!is_at_the_other()) throw;
  } catch (const Denied&) {
    if (!is_at_the_other()) throw;
  }
  move_->has_happened = !was_moved;
  return from(!was_moved);
}

Buffers FileBytes::fetch(std::span<const ByteRange> ranges) const {
  std::vector<ByteRange> sorted(ranges.begin(), ranges.end());
  std::ranges::sort(sorted, {}, &ByteRange::offset);
  std::vector<ByteRange> requests;
  const int64_t largest_gap = capabilities(path_).largest_gap;
  int64_t covered = -largest_gap - 1;
  for (const auto [offset, length] : sorted) {
    if (length == 0) continue;
    if (offset - covered > largest_gap) requests.push_back({covered = offset, 0});
    while (covered < offset + length) {
      if (requests.back().length == kLargestRequest) requests.push_back({covered, 0});
      const int64_t more =
          std::min(offset + length - covered, kLargestRequest - requests.back().length);
      requests.back().length += more;
      covered += more;
    }
  }
  Buffers answers = get_all(requests);
  std::map<int64_t, std::shared_ptr<arrow::Buffer>> pieces;
  for (size_t i = 0; i < requests.size(); ++i)
    pieces.emplace(requests[i].offset, std::move(answers[i]));
  Buffers result;
  result.reserve(ranges.size());
  for (const ByteRange& range : ranges) result.push_back(cut_out(pieces, range));
  return result;
}

}  // namespace shardsmith::io
