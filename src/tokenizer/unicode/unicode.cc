#include "tokenizer/unicode/unicode.h"

#include <algorithm>
#include <cstring>
#include <span>
#include <vector>

#include "base/utf8.h"
#include "tokenizer/pair_map.h"

namespace shardsmith::tokenizer {
namespace {

#include "tokenizer/unicode/tables.inc"

uint8_t value_in(std::span<const uint32_t> runs, uint32_t code) {
  return static_cast<uint8_t>(std::ranges::upper_bound(runs, code << 8 | 0xFF)[-1]);
}

// Hangul syllables are composed by arithmetic (Unicode, section 3.12).
constexpr uint32_t kSyllable = 0xAC00;
constexpr uint32_t kLeading = 0x1100;
constexpr uint32_t kVowel = 0x1161;
constexpr uint32_t kTrailing = 0x11A7;
constexpr uint32_t kLeadings = 19;
constexpr uint32_t kVowels = 21;
constexpr uint32_t kTrailings = 28;

class Composer {
 public:
  Composer() {
    for (size_t i = 0; i + 1 < std::size(kCombiningRuns); ++i) {
      if ((kCombiningRuns[i] & 0xFF) == 0) continue;
      std::fill(unstable_.begin() + (kCombiningRuns[i] >> 8),
                unstable_.begin() + (kCombiningRuns[i + 1] >> 8), true);
    }
    for (size_t i = 0; i < std::size(kDecompositions); i += 3) {
      const uint32_t code = kDecompositions[i] >> 1;
      const Parts parts{kDecompositions[i + 1], kDecompositions[i + 2]};
      const bool composes = (kDecompositions[i] & 1) != 0;
      parts_.put(0, code, parts);
      if (composes) composed_.put(parts.first, parts.second, code);
      unstable_[composes ? parts.second : code] = true;
    }
    std::fill_n(unstable_.begin() + kVowel, kVowels, true);
    std::fill_n(unstable_.begin() + kTrailing + 1, kTrailings - 1, true);
    for (size_t i = 0; i < std::size(kDecompositions); i += 3) {
      if (unstable_[kDecompositions[i + 1]]) unstable_[kDecompositions[i] >> 1] = true;
    }
  }

  // Whether NFC may change the character, or join it to those before it.
  bool is_unstable(uint32_t code) const { return unstable_[code]; }

  void append_composed(std::string_view text, std::string& result) const {
    std::vector<Atom> atoms;
    for (size_t at = 0; at < text.size(); at += character_at(text, at).length) {
      decompose(character_at(text, at).code, atoms);
    }
    const auto is_starter = [](const Atom& atom) { return atom.combining == 0; };
    for (auto marks = atoms.begin(); marks != atoms.end();) {
      marks = std::find_if_not(marks, atoms.end(), is_starter);
      const auto end = std::find_if(marks, atoms.end(), is_starter);
      std::ranges::stable_sort(marks, end, {}, &Atom::combining);
      marks = end;
    }
    size_t kept = 0;
    size_t starter = SIZE_MAX;
    for (const Atom atom : atoms) {
      const bool reaches = starter != SIZE_MAX &&
                           (starter + 1 == kept || atoms[kept - 1].combining < atom.combining);
      if (const uint32_t joined = reaches ? compose(atoms[starter].code, atom.code) : 0) {
        atoms[starter].code = joined;
        continue;
      }
      if (is_starter(atom)) starter = kept;
      atoms[kept++] = atom;
    }
    for (const Atom atom : std::span(atoms).first(kept)) append_utf8(result, atom.code);
  }

 private:
  struct Parts {
    uint32_t first;
    uint32_t second;
  };
  struct Atom {
    uint32_t code;
    uint8_t combining;
  };

  // Hangul is left whole, since it would be composed again.
  void decompose(uint32_t code, std::vector<Atom>& atoms) const {
    const Parts* const parts = parts_.find(0, code);
    if (parts == nullptr) {
      atoms.push_back({code, value_in(kCombiningRuns, code)});
      return;
    }
    decompose(parts->first, atoms);
    if (parts->second != 0) decompose(parts->second, atoms);
  }

  uint32_t compose(uint32_t first, uint32_t second) const {
    if (first - kLeading < kLeadings && second - kVowel < kVowels) {
      return kSyllable + ((((first - kLeading) * kVowels) + (second - kVowel)) * kTrailings);
    }
    if (first - kSyllable < kLeadings * kVowels * kTrailings &&
        (first - kSyllable) % kTrailings == 0 && second - kTrailing - 1 < kTrailings - 1) {
      return first + (second - kTrailing);
    }
    const uint32_t* const composed = composed_.find(first, second);
    return composed != nullptr ? *composed : 0;
  }

  std::vector<bool> unstable_ = std::vector<bool>(0x110000);
  PairMap<Parts> parts_;
  PairMap<uint32_t> composed_;
};

size_t skip_ascii(std::string_view text, size_t at) {
  for (uint64_t bytes = 0; at + sizeof bytes <= text.size(); at += sizeof bytes) {
    std::memcpy(&bytes, &text[at], sizeof bytes);
    if ((bytes & 0x8080808080808080) != 0) break;
  }
  while (at < text.size() && static_cast<uint8_t>(text[at]) < 0x80) ++at;
  return at;
}

}  // namespace

Categories::Categories() {
  static const std::vector<Category> table = [] {
    std::vector<Category> result;
    for (size_t i = 0; result.size() < kTabled; ++i) {
      result.resize(kCategoryRuns[i + 1] >> 8, static_cast<Category>(kCategoryRuns[i] & 0xFF));
    }
    return result;
  }();
  table_ = table.data();
}

Category Categories::search(uint32_t code) {
  return static_cast<Category>(value_in(kCategoryRuns, code));
}

std::string_view to_nfc(std::string_view text, std::string& storage) {
  static const Composer composer;
  storage.clear();
  size_t copied = 0;
  for (size_t at = skip_ascii(text, 0); at < text.size(); at = skip_ascii(text, at)) {
    size_t end = at;
    while (end < text.size() && composer.is_unstable(character_at(text, end).code)) {
      end += character_at(text, end).length;
    }
    if (end == at) {
      at += character_at(text, at).length;
      continue;
    }
    const size_t start = at > 0 ? character_start(text, at - 1) : 0;
    storage += text.substr(copied, start - copied);
    composer.append_composed(text.substr(start, end - start), storage);
    copied = at = end;
  }
  return copied == 0 ? text : storage += text.substr(copied);
}

}  // namespace shardsmith::tokenizer
