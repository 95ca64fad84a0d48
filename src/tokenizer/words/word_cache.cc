#include "tokenizer/words/word_cache.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/hash.h"

namespace shardsmith::tokenizer {

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): constinit runs no code.
constinit const std::array<WordCache::Shape, WordCache::kLongestShort + 2> WordCache::kShapes = [] {
  const auto ones = [](size_t bytes) { return bytes < 8 ? (1ULL << (8 * bytes)) - 1 : ~0ULL; };
  std::array<Shape, kLongestShort + 2> shapes{};
  for (size_t length = 0; length <= kLongestShort; ++length) {
    shapes[length] = {{ones(length), length > 8 ? ones(length - 8) : 0}, length << 56};
  }
  shapes.back().length = ~0ULL;
  return shapes;
}();

WordCache::Key WordCache::key_of(std::string_view word, Role role) {
  const uint64_t role_bits = uint64_t{static_cast<uint8_t>(role)} << 56;
  const size_t length = word.size();
  if (length > kLongestShort) return {hash64(word), length | role_bits | 1ULL << 63};
  // Two loads that overlap cover the word without reading past it.
  const auto load = [&]<typename T>(T value, size_t at) -> uint64_t {
    std::memcpy(&value, word.data() + at, sizeof value);
    return value;
  };
  Key key{0, length << 56 | role_bits};
  if (length > 8) {
    key.low = load(uint64_t{}, 0);
    key.high |= load(uint64_t{}, length - 8) >> (8 * (16 - length));
  } else if (length >= 4) {
    key.low = load(uint32_t{}, 0) | load(uint32_t{}, length - 4) << (8 * (length - 4));
  } else {
    for (const size_t at : {size_t{0}, length / 2, length - 1}) {
      key.low |= load(uint8_t{}, at) << (8 * at);
    }
  }
  return key;
}

WordCache::Entry& WordCache::seek(Key key) const {
  for (size_t place = place_of(key);; place = (place + 1) & (places() - 1)) {
    Entry& entry = entries_[place];
    if (entry.key == key || entry.key.high == 0) return entry;
  }
}

// Words that were at their first place are moved before the others, and so are there again.
void WordCache::grow() {
  std::vector<Entry> moved;
  std::vector<Entry> displaced;
  moved.reserve(words_);
  for (size_t place = 0; place < places(); ++place) {
    if (entries_[place].key.high == 0) continue;
    const Entry entry = std::exchange(entries_[place], {});
    (place_of(entry.key) == place ? moved : displaced).push_back(entry);
  }
  shift_ = 64 - (entries_ == first_table_.data() ? kSecondPlaceBits : kMostPlaceBits);
  entries_ = table_.as<Entry>();
  for (const Entry& entry : moved) seek(entry.key) = entry;
  for (const Entry& entry : displaced) seek(entry.key) = entry;
}

std::optional<WordCache::Found> WordCache::find(std::string_view word, Role role) const {
  if (word.size() > kLongestWord) return std::nullopt;
  const Entry& entry = seek(key_of(word, role));
  if (entry.key.high == 0) return std::nullopt;
  if (entry.count <= kInlineIds) return Found{{entry.ids.data(), entry.count}, entry.note};
  const std::span<const uint32_t> ids(spill_.data() + entry.ids[0], entry.ids[1]);
  if (word.size() > kLongestShort &&
      std::memcmp(ids.data() + ids.size(), word.data(), word.size()) != 0) {
    return std::nullopt;
  }
  return Found{ids, entry.note};
}

void WordCache::put(std::string_view word, Role role, std::span<const uint32_t> ids,
                    uint32_t note) {
  if (word.size() > kLongestWord) return;
  const bool is_long = word.size() > kLongestShort;
  const size_t needed = ids.size() + (is_long ? (word.size() + 3) / 4 : 0);
  if (64 - shift_ < kMostPlaceBits && words_ >= places() / 2) grow();
  if (words_ >= places() / 8 * 5 || spill_.size() + needed > kSpillWords) {
    std::fill_n(entries_, places(), Entry{});
    words_ = 0;
    spill_.clear();
  }
  const Key key = key_of(word, role);
  Entry& entry = seek(key);
  ++words_;
  entry.key = key;
  entry.note = note;
  if (!is_long && ids.size() <= kInlineIds) {
    for (size_t i = 0; i < ids.size(); ++i) entry.ids[i] = ids[i];
    entry.count = ids.size();
    return;
  }
  entry.ids = {static_cast<uint32_t>(spill_.size()), static_cast<uint32_t>(ids.size())};
  entry.count = kInlineIds + 1;
  if (spill_.size() + needed > kSpillWords / 32) spill_.reserve(kSpillWords);
  spill_.resize(spill_.size() + needed);
  uint32_t* const end = std::ranges::copy(ids, spill_.data() + spill_.size() - needed).out;
  if (is_long) std::memcpy(end, word.data(), word.size());
}

}  // namespace shardsmith::tokenizer
