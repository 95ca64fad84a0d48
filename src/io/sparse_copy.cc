#include "io/sparse_copy.h"

#include <arrow/buffer.h>
#include <pthread.h>

#include <atomic>
#include <mutex>
#include <utility>

#include "io/file.h"

namespace shardsmith::io {
namespace {

constexpr int64_t kSparseBlockBytes = 8 << 10;

std::atomic_ref<uint8_t> state_at(arrow::Buffer& states, int64_t offset) {
  return std::atomic_ref(states.mutable_data()[offset / kSparseBlockBytes]);
}

// It is held for a copy, and never for a request.
std::mutex& keeping_mutex() {
  static std::mutex mutex;
  [[maybe_unused]] static const int watched =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return mutex;
}

}  // namespace

SparseCopy::SparseCopy(FileBytes file, std::string_view start)
    : file_(std::move(file)),
      copy_(file_.mapped() ? file_.mapped() : reserve_memory(file_.size() + 1)),
      first_(copy_->data_as<char>()) {
  if (file_.mapped()) return;
  states_ = reserve_memory((file_.size() / kSparseBlockBytes) + 1);
  const bool is_all = std::ssize(start) == file_.size();
  keep(0, start.substr(0, start.size() - (is_all ? 0 : start.size() % kSparseBlockBytes)));
}

void SparseCopy::fetch(int64_t offset, int64_t length) const {
  const int64_t end = offset + length;
  offset -= offset % kSparseBlockBytes;
  while (offset < end && state_at(*states_, offset) != 0) offset += kSparseBlockBytes;
  if (offset >= end) return;
  const int64_t rounded = std::min(end + (-end & (kSparseBlockBytes - 1)), file_.size());
  keep(offset, std::string_view(*file_.read(offset, rounded - offset)));
}

void SparseCopy::keep(int64_t offset, std::string_view bytes) const {
  const std::scoped_lock lock(keeping_mutex());
  for (int64_t at = 0; at < std::ssize(bytes); at += kSparseBlockBytes) {
    if (state_at(*states_, offset + at) != 0) continue;
    bytes.copy(copy_->mutable_data_as<char>() + offset + at, kSparseBlockBytes, at);
    state_at(*states_, offset + at) = 1;
  }
}

}  // namespace shardsmith::io
