#pragma once

#include <array>
#include <cstring>
#include <string_view>

#include "base/heartbeat.h"
#include "tokenizer/ids.h"
#include "tokenizer/words/cuts.h"
#include "tokenizer/words/word_cache.h"

namespace shardsmith::tokenizer {

/// Cuts a text into words, appends the ids of all but the last, and returns that. It is the loop in
/// which most of the time goes, so it handles just the usual case: a short word, at its first place
/// in the cache, with its ids inline, that accept(entry) agrees to. The rest go to encode(word).
template <typename Accept, typename Encode>
std::string_view encode_words(std::string_view text, const CutRule& rule, const WordCache& cache,
                              Ids& ids, Accept accept, Encode encode) {
  using Entry = WordCache::Entry;
  constexpr size_t kStoredIds = WordCache::kInlineIds + 1;
  constexpr size_t kBytesPerHeartbeat = 1 << 20;
  CutList cuts;
  std::array<WordCache::Key, kCutWindow> keys;
  std::array<const Entry*, kCutWindow> homes;
  const char* start = text.data();
  for (size_t begin = 0; begin < text.size(); begin += kCutWindow) {
    if (begin % kBytesPerHeartbeat == kBytesPerHeartbeat - kCutWindow) heartbeat();
    const size_t count = find_cuts(rule, text, begin, cuts);
    const char* const window = text.data() + begin;
    const char* const first = start;

    // The entries are all on their way from memory before the first is needed.
    size_t readable = count;
    while (readable > 0 && begin + cuts[readable - 1] + sizeof(WordCache::Key) > text.size()) {
      --readable;
    }
    for (size_t i = 0; i < readable; ++i) {
      const char* const end = window + cuts[i];
      keys[i] = WordCache::key_of_readable(start, end - start);
      __builtin_prefetch(homes[i] = cache.home_of(keys[i]));
      start = end;
    }

    for (size_t i = 0; i < count; ++i) {
      uint32_t* out = ids.room((count - i) * kStoredIds);
      for (; i < readable; ++i) {
        const Entry& entry = *homes[i];
        if (entry.key != keys[i] || entry.count > WordCache::kInlineIds || !accept(entry)) break;
        std::memcpy(out, reinterpret_cast<const char*>(&entry) + sizeof entry.key,
                    kStoredIds * sizeof *out);
        out += entry.count;
      }
      ids.end_at(out);
      if (i < count) encode({i == 0 ? first : window + cuts[i - 1], window + cuts[i]});
    }
    if (count > 0) start = window + cuts[count - 1];
  }
  return {start, text.data() + text.size()};
}

}  // namespace shardsmith::tokenizer
