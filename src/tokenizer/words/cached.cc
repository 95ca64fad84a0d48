#include "tokenizer/words/cached.h"

#include <functional>
#include <memory>
#include <utility>

#include "tokenizer/words/words.h"

namespace shardsmith::tokenizer {
namespace {

class CachedModel {
 public:
  CachedModel(SafeCuts cuts, Model rest) : rest_(std::move(rest)) {
    using enum Kind;
    const CutRule::Kinds visible = {kLetter, kDigit, kApostrophe, kSlash, kOther};
    if (cuts == SafeCuts::kAfterLetters || cuts == SafeCuts::kAfterWords) {
      rule_.cut_between({kLetter}, {kSpace});
      if (cuts == SafeCuts::kAfterWords) rule_.cut_between(visible, {kSpace});
      return;
    }
    // A run of white space is one part, but for its last character, which opens the next.
    const CutRule::Kinds white = {kSpace, kNewline, kBlank};
    const CutRule::Kinds space = {kSpace};
    rule_.cut_between(visible, cuts == SafeCuts::kBeforeSpaces ? space : white);
    rule_.cut_ahead_of_word(white, cuts == SafeCuts::kBeforeSpaces ? space : white);
    rule_.set_word_starts(visible);
    if (cuts == SafeCuts::kBeforeWhiteAndPunctuation) {
      rule_.cut_between(visible, {kApostrophe, kSlash, kOther});
      for (int byte = 0; byte < 256; ++byte) {
        if ((byte >= ' ' && byte <= '~') || (byte >= '\t' && byte <= '\r')) continue;
        for (int before = 0; before < 256; ++before) joins_.add_pair(before, byte);
      }
    }
    rule_.set_veto(&joins_);
  }

  void encode(std::string_view text, Workspace& workspace, Ids& ids) const {
    if (text.empty()) return;
    const auto encode_part = [&](std::string_view part) { encode_whole(part, workspace, ids); };
    encode_part(encode_words(
        text, rule_, workspace.cache, ids, [](const WordCache::Entry&) { return true; },
        encode_part));
  }

  void encode_whole(std::string_view text, Workspace& workspace, Ids& ids) const {
    // Longer ones seldom come twice.
    constexpr size_t kLongestCached = 96;
    if (text.empty()) return;
    if (text.size() > kLongestCached) return rest_(text, workspace, ids);
    if (const auto found = workspace.cache.find(text, WordCache::Role::kWord)) {
      return ids.append(found->ids);
    }
    const size_t start = ids.size();
    const size_t spelled = workspace.spelled_special;
    rest_(text, workspace, ids);
    // Such a word is counted each time, and has other ids within markup.
    if (workspace.spelled_special != spelled) return;
    workspace.cache.put(text, WordCache::Role::kWord, ids.from(start));
  }

 private:
  Model rest_;
  Joins joins_;
  CutRule rule_;
};

}  // namespace

Model with_cache(SafeCuts cuts, Model rest) {
  const auto model = std::make_shared<CachedModel>(cuts, std::move(rest));
  if (cuts == SafeCuts::kNone) return std::bind_front(&CachedModel::encode_whole, model);
  return std::bind_front(&CachedModel::encode, model);
}

}  // namespace shardsmith::tokenizer
