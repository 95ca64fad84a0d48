#include "io/disk_cache.h"

#include <arrow/buffer.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstdlib>

#include "base/arrow_status.h"
#include "base/fail.h"
#include "base/permutation.h"
#include "io/folder.h"
#include "io/system_error.h"
#include "shardsmith/runtime.h"

namespace shardsmith::io {
namespace {

struct SlotHeader {
  Digest key{};
  uint64_t checksum = 0;
};

constexpr int64_t kSlotBytes = DiskCache::kBlockBytes + 4096;
constexpr int64_t kSlotChoices = 8;

SlotHeader header_at(const Descriptor& file, int64_t offset) {
  SlotHeader header;
  return pread(file.get(), &header, sizeof header, offset) == sizeof header ? header : SlotHeader();
}

}  // namespace

std::unique_ptr<DiskCache> DiskCache::from_environment() {
  const char* const folder = std::getenv("SHARDSMITH_CACHE_DIR");
  if (folder == nullptr || *folder == '\0') return nullptr;
  const char* const limit = std::getenv("SHARDSMITH_CACHE_SIZE");
  const int64_t slots = parse_size(limit != nullptr ? limit : "10GB") / kSlotBytes;
  if (slots == 0) return nullptr;
  make_folders(folder);
  const std::string path = join(folder, "shardsmith-blocks");
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (file.get() < 0) fail_system("open", path);
  if (lseek(file.get(), 0, SEEK_END) > slots * kSlotBytes &&
      ftruncate(file.get(), slots * kSlotBytes) != 0) {
    fail_system("shorten", path);
  }
  return std::unique_ptr<DiskCache>(new DiskCache(std::move(file), slots));
}

int64_t DiskCache::slot_offset(const Digest& key, int64_t choice) const {
  return pick_below(slots_, derive_seed(DigestHash()(key), choice)) * kSlotBytes;
}

std::shared_ptr<arrow::Buffer> DiskCache::find(const Digest& key, int64_t bytes) const {
  for (int64_t choice = 0; choice < kSlotChoices; ++choice) {
    const int64_t offset = slot_offset(key, choice);
    const SlotHeader header = header_at(file_, offset);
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

void DiskCache::put(const Digest& key, std::string_view block) const {
  int64_t offset = slot_offset(key, 0);
  for (int64_t choice = 0; choice < kSlotChoices; ++choice) {
    const Digest holder = header_at(file_, slot_offset(key, choice)).key;
    if (holder != key && holder != Digest()) continue;
    offset = slot_offset(key, choice);
    break;
  }
  SlotHeader header{key, hash64(block, DigestHash()(key))};
  const std::array<iovec, 2> parts = {
      {{&header, sizeof header}, {const_cast<char*>(block.data()), block.size()}}};
  std::ignore = pwritev(file_.get(), parts.data(), parts.size(), offset);
}

}  // namespace shardsmith::io
