#include "formats/expansion.h"

#include <arrow/memory_pool.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "base/fail.h"
#include "base/units.h"
#include "shardsmith/runtime.h"

namespace shardsmith {
namespace {

// As powers of two. zstd's best is 32,768 to one.
constexpr int kAlwaysAllowed = 26;
constexpr int kGreatestRatio = 15;
constexpr int kNeverAllowed = 34;

int limit_for(int64_t stored) {
  const auto width = static_cast<int>(std::bit_width(static_cast<uint64_t>(stored)));
  return std::clamp(width + kGreatestRatio, kAlwaysAllowed, kNeverAllowed);
}

constexpr const char* kVariable = "SHARDSMITH_MAX_EXPANSION";

// Why a buffer may not have this size, or nothing. The variable is read only past the usual limit.
std::string refusal_of(int64_t size, int limit) {
  int64_t most = int64_t{1} << limit;
  if (size <= most) return "";
  if (const char* const given = std::getenv(kVariable); given != nullptr && *given != '\0') {
    try {
      most = std::max(most, parse_size(given));
    } catch (const UsageError& error) {
      return fmt::format("{}: {}", kVariable, error.what());
    }
  }
  if (size <= most) return "";
  // The advice leaves room for the file's other buffers.
  return fmt::format(
      "it claims that one buffer holds {}, which is past the limit of {} for its size. If the file "
      "is sound, raise the limit with the environment variable {}={}GB",
      format_size(size), format_size(most), kVariable, (size / 500'000'000) + 3);
}

class LimitedPool : public arrow::ProxyMemoryPool {
 public:
  LimitedPool() : ProxyMemoryPool(arrow::default_memory_pool()) {}

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    ARROW_RETURN_NOT_OK(allow(size));
    return ProxyMemoryPool::Allocate(size, alignment, out);
  }
  arrow::Status Reallocate(int64_t before, int64_t size, int64_t alignment, uint8_t** at) override {
    ARROW_RETURN_NOT_OK(allow(size));
    return ProxyMemoryPool::Reallocate(before, size, alignment, at);
  }

  int limit = 0;

 private:
  arrow::Status allow(int64_t size) const {
    const std::string refusal = refusal_of(size, limit);
    return refusal.empty() ? arrow::Status::OK() : arrow::Status::Invalid(refusal);
  }
};

}  // namespace

void check_expansion(int64_t stored, int64_t size) {
  const std::string refusal = refusal_of(size, limit_for(stored));
  if (!refusal.empty()) throw DataError(refusal);
}

arrow::MemoryPool* pool_for_file_of(int64_t stored) {
  // Buffers point to their pool, and may be freed at exit.
  static auto* const pools = [] {
    auto* const made = new std::array<LimitedPool, kNeverAllowed + 1>();
    for (int limit = 0; limit <= kNeverAllowed; ++limit) (*made)[limit].limit = limit;
    return made;
  }();
  return &(*pools)[limit_for(stored)];
}

}  // namespace shardsmith
