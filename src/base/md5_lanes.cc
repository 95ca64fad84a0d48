// One MD5 is a single chain of dependent operations, so the way to go faster is to run many chains
// side by side. Each message takes one 32-bit lane; two vectors are interleaved to fill the
// processor's pipelines; and a lane takes the next message as soon as its own ends.

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/md5.h"
#include "base/md5_block.h"

// Vectors are kept in arrays, which rules out the instruction sets without a fixed vector size.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "base/md5_lanes.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace shardsmith::HWY_NAMESPACE {

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

void hash_messages(std::span<const std::string_view> messages, std::span<Md5> digests) {
  std::ranges::transform(messages, digests.begin(), md5);
}

#else

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<uint32_t>;
using Vector = hn::Vec<Tag>;

constexpr size_t kWidth = hn::MaxLanes(Tag());
constexpr size_t kLanes = 2 * kWidth;

struct Lanes {
  alignas(64) uint32_t state[4][kLanes];
  const char* next[kLanes];
};

// Sixteen bytes from every fourth stream, one in each 128-bit block.
template <typename D>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const char* const* streams, size_t offset) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    const hn::Repartition<uint8_t, D> bytes;
    return hn::BitCast(tag, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(*streams) + offset));
  } else {
    const hn::Half<D> half;
    return hn::Combine(tag, load_blocks(half, streams + hn::MaxLanes(half), offset),
                       load_blocks(half, streams, offset));
  }
}

// Makes words[w] hold word w of each stream's block.
HWY_INLINE void transpose(const char* const* streams, size_t offset, Vector* words) {
  const Tag tag;
  const hn::Repartition<uint64_t, Tag> wide;
  for (size_t w = 0; w < 16; w += 4) {
    Vector rows[4];
    for (size_t i = 0; i < 4; ++i) rows[i] = load_blocks(tag, streams + i, offset + (4 * w));
    const auto low01 = hn::BitCast(wide, hn::InterleaveLower(tag, rows[0], rows[1]));
    const auto low23 = hn::BitCast(wide, hn::InterleaveLower(tag, rows[2], rows[3]));
    const auto high01 = hn::BitCast(wide, hn::InterleaveUpper(tag, rows[0], rows[1]));
    const auto high23 = hn::BitCast(wide, hn::InterleaveUpper(tag, rows[2], rows[3]));
    words[w] = hn::BitCast(tag, hn::InterleaveLower(wide, low01, low23));
    words[w + 1] = hn::BitCast(tag, hn::InterleaveUpper(wide, low01, low23));
    words[w + 2] = hn::BitCast(tag, hn::InterleaveLower(wide, high01, high23));
    words[w + 3] = hn::BitCast(tag, hn::InterleaveUpper(wide, high01, high23));
  }
}

template <size_t kStep>
HWY_INLINE void step(Vector* state, const Vector* words) {
  Vector& a = state[(64 - kStep) % 4];
  const Vector b = state[(65 - kStep) % 4];
  const Vector c = state[(66 - kStep) % 4];
  const Vector d = state[(67 - kStep) % 4];
  Vector sum = a + words[md5_block::word(kStep)] + hn::Set(Tag(), md5_block::kSines[kStep]);
  if constexpr (kStep < 16) {
    sum += d ^ (b & (c ^ d));
  } else if constexpr (kStep < 32) {
    sum = sum + hn::AndNot(d, c) + (b & d);
  } else if constexpr (kStep < 48) {
    sum += b ^ (c ^ d);
  } else {
    sum += c ^ (b | hn::Not(d));
  }
  a = b + hn::RotateRight<32 - md5_block::rotation(kStep)>(sum);
}

template <size_t kVectors, size_t... kSteps>
void compress(Lanes& lanes, size_t bytes, std::index_sequence<kSteps...>) {
  const Tag tag;
  for (size_t offset = 0; offset < bytes; offset += md5_block::kBytes) {
    Vector words[kVectors][16];
    Vector state[kVectors][4];
    for (size_t v = 0; v < kVectors; ++v) {
      transpose(lanes.next + (v * kWidth), offset, words[v]);
      for (size_t i = 0; i < 4; ++i) state[v][i] = hn::Load(tag, lanes.state[i] + (v * kWidth));
    }
    if constexpr (kVectors == 1) {
      (step<kSteps>(state[0], words[0]), ...);
    } else {
      ((step<kSteps>(state[0], words[0]), step<kSteps>(state[1], words[1])), ...);
    }
    for (size_t v = 0; v < kVectors; ++v) {
      for (size_t i = 0; i < 4; ++i) {
        uint32_t* const stored = lanes.state[i] + (v * kWidth);
        hn::Store(state[v][i] + hn::Load(tag, stored), tag, stored);
      }
    }
  }
}

struct Job {
  size_t message;
  size_t done;
  md5_block::State state;
};

// Runs every job until the first has less than a block left.
void run_lanes(std::span<Job> jobs, std::span<const std::string_view> messages) {
  Lanes lanes;
  size_t bytes = SIZE_MAX;
  for (size_t lane = 0; lane < kLanes; ++lane) {
    const Job& job = jobs[lane < jobs.size() ? lane : 0];
    lanes.next[lane] = messages[job.message].data() + job.done;
    for (size_t i = 0; i < 4; ++i) lanes.state[i][lane] = job.state[i];
    bytes = std::min(bytes, messages[job.message].size() - job.done);
  }
  bytes -= bytes % md5_block::kBytes;
  if (jobs.size() <= kWidth) {
    compress<1>(lanes, bytes, std::make_index_sequence<64>());
  } else {
    compress<2>(lanes, bytes, std::make_index_sequence<64>());
  }
  for (size_t lane = 0; lane < jobs.size(); ++lane) {
    jobs[lane].done += bytes;
    for (size_t i = 0; i < 4; ++i) jobs[lane].state[i] = lanes.state[i][lane];
  }
}

void hash_messages(std::span<const std::string_view> messages, std::span<Md5> digests) {
  // The longest go first, so that the lanes run dry at about the same time.
  std::vector<size_t> waiting(messages.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::ranges::sort(waiting, {}, [&](size_t i) { return messages[i].size(); });

  std::vector<Job> jobs;
  while (!waiting.empty() || !jobs.empty()) {
    for (; jobs.size() < kLanes && !waiting.empty(); waiting.pop_back()) {
      jobs.push_back({waiting.back(), 0, md5_block::kInitialState});
    }
    // A lone message is faster in ordinary registers.
    const bool alone = jobs.size() == 1;
    if (!alone) run_lanes(jobs, messages);
    std::erase_if(jobs, [&](const Job& job) {
      const std::string_view message = messages[job.message];
      if (!alone && message.size() - job.done >= md5_block::kBytes) return false;
      digests[job.message] = md5_block::finish(job.state, message, job.done);
      return true;
    });
  }
}

#endif

}  // namespace shardsmith::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace shardsmith {

HWY_EXPORT(hash_messages);

std::vector<Md5> md5_many(std::span<const std::string_view> messages) {
  std::vector<Md5> digests(messages.size());
  HWY_DYNAMIC_DISPATCH(hash_messages)(messages, digests);
  return digests;
}

}  // namespace shardsmith
#endif
