#include "tokenizer/unicode/forms.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/utf8.h"
#include "tokenizer/pair_map.h"
#include "tokenizer/unicode/runs.h"
#include "tokenizer/unicode/unicode.h"

namespace shardsmith::tokenizer {
namespace {

#include "tokenizer/unicode/forms.inc"

// Hangul syllables are composed by arithmetic (Unicode, section 3.12).
constexpr uint32_t kSyllable = 0xAC00;
constexpr uint32_t kLeading = 0x1100;
constexpr uint32_t kVowel = 0x1161;
constexpr uint32_t kTrailing = 0x11A7;
constexpr uint32_t kLeadings = 19;
constexpr uint32_t kVowels = 21;
constexpr uint32_t kTrailings = 28;
constexpr uint32_t kSyllables = kLeadings * kVowels * kTrailings;

class Composer {
 public:
  explicit Composer(Form form) : composes_(form == Form::kNfc || form == Form::kNfkc) {
    for (size_t i = 0; i + 1 < std::size(kCombiningRuns); ++i) {
      if ((kCombiningRuns[i] & 0xFF) == 0) continue;
      std::fill(unstable_.begin() + (kCombiningRuns[i] >> 8),
                unstable_.begin() + (kCombiningRuns[i + 1] >> 8), true);
    }
    for (size_t i = 0; i < std::size(kDecompositions); i += 3) {
      const uint32_t code = kDecompositions[i] >> 1;
      const Parts parts(&kDecompositions[i + 1], kDecompositions[i + 2] != 0 ? 2 : 1);
      const bool composes = composes_ && (kDecompositions[i] & 1) != 0;
      parts_.put(0, code, parts);
      if (composes) composed_.put(parts[0], parts[1], code);
      unstable_[composes ? parts[1] : code] = true;
    }
    if (form == Form::kNfkc || form == Form::kNfkd) {
      for_each_sequence(kCompatibilities, [&](uint32_t code, Parts parts) {
        parts_.put(0, code, parts);
        unstable_[code] = true;
      });
    }
    if (!composes_) std::fill_n(unstable_.begin() + kSyllable, kSyllables, true);
    std::fill_n(unstable_.begin() + kVowel, kVowels, true);
    std::fill_n(unstable_.begin() + kTrailing + 1, kTrailings - 1, true);
    for (size_t i = 0; i < std::size(kDecompositions); i += 3) {
      if (unstable_[kDecompositions[i + 1]]) unstable_[kDecompositions[i] >> 1] = true;
    }
  }

  // Whether the form may change the character, or join it to those before it.
  bool is_unstable(uint32_t code) const { return unstable_[code]; }

  struct Atom {
    uint32_t code;
    uint8_t combining;
  };

  void append_normalized(std::string_view text, std::vector<Atom>& atoms,
                         std::string& result) const {
    atoms.clear();
    for (size_t at = 0; at < text.size(); at += character_at(text, at).length) {
      decompose(character_at(text, at).code, atoms);
    }
    const auto is_starter = [](const Atom& atom) { return atom.combining == 0; };
    for (auto marks = atoms.begin(); marks != atoms.end();) {
      marks = std::find_if_not(marks, atoms.end(), is_starter);
      const auto end = std::find_if(marks, atoms.end(), is_starter);
      if (end - marks > 1) std::ranges::stable_sort(marks, end, {}, &Atom::combining);
      marks = end;
    }
    size_t kept = 0;
    size_t starter = SIZE_MAX;
    for (const Atom atom : atoms) {
      const bool reaches = composes_ && starter != SIZE_MAX &&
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
  using Parts = std::span<const uint32_t>;

  // Hangul is left whole if it would be composed again.
  void decompose(uint32_t code, std::vector<Atom>& atoms) const {
    if (const uint32_t index = code - kSyllable; index < kSyllables && !composes_) {
      atoms.push_back({kLeading + (index / kTrailings / kVowels), 0});
      atoms.push_back({kVowel + (index / kTrailings % kVowels), 0});
      if (index % kTrailings != 0) atoms.push_back({kTrailing + (index % kTrailings), 0});
    } else if (const Parts* const parts = parts_.find(0, code)) {
      for (const uint32_t part : *parts) decompose(part, atoms);
    } else {
      atoms.push_back({code, combining_[code]});
    }
  }

  uint32_t compose(uint32_t first, uint32_t second) const {
    if (first - kLeading < kLeadings && second - kVowel < kVowels) {
      return kSyllable + ((((first - kLeading) * kVowels) + (second - kVowel)) * kTrailings);
    }
    if (first - kSyllable < kSyllables && (first - kSyllable) % kTrailings == 0 &&
        second - kTrailing - 1 < kTrailings - 1) {
      return first + (second - kTrailing);
    }
    const uint32_t* const composed = composed_.find(first, second);
    return composed != nullptr ? *composed : 0;
  }

  bool composes_;
  RunTable combining_{kCombiningRuns};
  std::vector<bool> unstable_ = std::vector<bool>(kCodeLimit);
  PairMap<Parts> parts_;
  PairMap<uint32_t> composed_;
};

template <Form kForm>
const Composer& composer_of() {
  static const Composer composer(kForm);
  return composer;
}

}  // namespace

std::string_view to_form(Form form, std::string_view text, std::string& storage) {
  const Composer& composer = form == Form::kNfc    ? composer_of<Form::kNfc>()
                             : form == Form::kNfd  ? composer_of<Form::kNfd>()
                             : form == Form::kNfkc ? composer_of<Form::kNfkc>()
                                                   : composer_of<Form::kNfkd>();
  storage.clear();
  std::vector<Composer::Atom> atoms;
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
    composer.append_normalized(text.substr(start, end - start), atoms, storage);
    copied = at = end;
  }
  return copied == 0 ? text : storage += text.substr(copied);
}

}  // namespace shardsmith::tokenizer
