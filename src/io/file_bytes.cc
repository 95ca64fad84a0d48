#include "io/file_bytes.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <optional>

#include "base/arrow_status.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/permutation.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "io/folder.h"
#include "io/system_error.h"
#include "shardsmith/runtime.h"

namespace shardsmith::io {
namespace {

using Buffers = std::vector<std::shared_ptr<arrow::Buffer>>;

// A gap this small takes less time to fetch than a request takes to make.
constexpr int64_t kLargestGap = 64 << 10;
// Beyond this size, several requests are faster than one.
constexpr int64_t kLargestRequest = 8 << 20;

// Blocks of remote files in one local file of fixed size. A block has a few possible slots, and a
// slot has a checksum of its key and its bytes. So processes share the file without any lock, and
// a write that was torn or cut short is merely a miss.
class DiskCache {
 public:
  static constexpr int64_t kBlockBytes = 128 << 10;

  // The one that SHARDSMITH_CACHE_DIR and SHARDSMITH_CACHE_SIZE ask for, if any.
  static std::optional<DiskCache> from_environment() {
    const char* const folder = std::getenv("SHARDSMITH_CACHE_DIR");
    if (folder == nullptr || *folder == '\0') return std::nullopt;
    const char* const limit = std::getenv("SHARDSMITH_CACHE_SIZE");
    const int64_t slots = parse_size(limit != nullptr ? limit : "10GB") / kSlotBytes;
    if (slots == 0) return std::nullopt;
    make_folders(folder);
    const std::string path = join(folder, "shardsmith-blocks");
    Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (file.get() < 0) fail_system("open", path);
    if (lseek(file.get(), 0, SEEK_END) > slots * kSlotBytes &&
        ftruncate(file.get(), slots * kSlotBytes) != 0) {
      fail_system("shorten", path);
    }
    return DiskCache(std::move(file), slots);
  }

  // Null for a miss.
  std::shared_ptr<arrow::Buffer> find(const Digest& key, int64_t bytes) const {
    for (int64_t choice = 0; choice < kSlotChoices; ++choice) {
      const int64_t offset = slot_offset(key, choice);
      const SlotHeader header = header_at(offset);
      if (header.key != key) continue;
      std::shared_ptr<arrow::Buffer> block = unwrap(arrow::AllocateBuffer(bytes));
      if (pread(file_.get(), block->mutable_data(), bytes, offset + int64_t{sizeof header}) ==
              bytes &&
          hash64(std::string_view(*block), DigestHash()(key)) == header.checksum) {
        return block;
      }
    }
    return nullptr;
  }

  // A failure to write is no error.
  void put(const Digest& key, std::string_view block) const {
    int64_t offset = slot_offset(key, 0);
    for (int64_t choice = 0; choice < kSlotChoices; ++choice) {
      const Digest holder = header_at(slot_offset(key, choice)).key;
      if (holder != key && holder != Digest()) continue;
      offset = slot_offset(key, choice);
      break;
    }
    SlotHeader header{key, hash64(block, DigestHash()(key))};
    const std::array<iovec, 2> parts = {
        {{&header, sizeof header}, {const_cast<char*>(block.data()), block.size()}}};
    std::ignore = pwritev(file_.get(), parts.data(), parts.size(), offset);
  }

 private:
  static constexpr int64_t kSlotBytes = kBlockBytes + 4096;
  static constexpr int64_t kSlotChoices = 8;

  struct SlotHeader {
    Digest key{};
    uint64_t checksum = 0;
  };

  DiskCache(Descriptor file, int64_t slots) : file_(std::move(file)), slots_(slots) {}

  int64_t slot_offset(const Digest& key, int64_t choice) const {
    return pick_below(slots_, derive_seed(DigestHash()(key), choice)) * kSlotBytes;
  }

  SlotHeader header_at(int64_t offset) const {
    SlotHeader found;
    return pread(file_.get(), &found, sizeof found, offset) == sizeof found ? found : SlotHeader();
  }

  Descriptor file_;
  int64_t slots_;
};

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
  const auto cache = version_.empty() ? std::nullopt : DiskCache::from_environment();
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
