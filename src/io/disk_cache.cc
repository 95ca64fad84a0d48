#include "io/disk_cache.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "base/permutation.h"
#include "io/environment.h"
#include "io/folder.h"
#include "io/system_error.h"
#include "shardsmith/runtime.h"

namespace shardsmith::io {
namespace {

constexpr int64_t kSlotBytes = DiskCache::kBlockBytes + 4096;
constexpr int64_t kSlotChoices = 8;

Digest block_key(std::string_view name, size_t offset) {
  return offset == 0 ? hash128(name) : hash128(fmt::format("+{} {}", offset, name));
}

}  // namespace

std::optional<DiskCache> DiskCache::from_environment() {
  const std::string folder = environment({"SHARDSMITH_CACHE_DIR"});
  if (folder.empty()) return std::nullopt;
  const std::string limit = environment({"SHARDSMITH_CACHE_SIZE"});
  const int64_t slots = parse_size(limit.empty() ? "10GB" : limit) / kSlotBytes;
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

bool DiskCache::find(std::string_view name, std::span<char> value) const {
  for (size_t at = 0; at < value.size(); at += kBlockBytes) {
    const size_t bytes = std::min<size_t>(kBlockBytes, value.size() - at);
    if (!find_block(block_key(name, at), value.subspan(at, bytes))) return false;
  }
  return true;
}

void DiskCache::put(std::string_view name, std::string_view value) const {
  for (size_t at = 0; at < value.size(); at += kBlockBytes) {
    put_block(block_key(name, at), value.substr(at, kBlockBytes));
  }
}

bool DiskCache::find_block(const Digest& key, std::span<char> block) const {
  for (int64_t choice = 0; choice < kSlotChoices; ++choice) {
    const int64_t offset = slot_offset(key, choice);
    const SlotHeader header = header_at(offset);
    if (header.key == key &&
        pread(file_.get(), block.data(), block.size(), offset + int64_t{sizeof header}) ==
            std::ssize(block) &&
        hash64(bytes_of(block), DigestHash()(key)) == header.checksum) {
      return true;
    }
  }
  return false;
}

void DiskCache::put_block(const Digest& key, std::string_view block) const {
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

int64_t DiskCache::slot_offset(const Digest& key, int64_t choice) const {
  return pick_below(slots_, derive_seed(DigestHash()(key), choice)) * kSlotBytes;
}

DiskCache::SlotHeader DiskCache::header_at(int64_t offset) const {
  SlotHeader found;
  return pread(file_.get(), &found, sizeof found, offset) == sizeof found ? found : SlotHeader();
}

}  // namespace shardsmith::io
