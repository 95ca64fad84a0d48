#include "tokenizer/words/splitters.h"

#include <functional>
#include <utility>

#include "base/heartbeat.h"
#include "base/utf8.h"

namespace shardsmith::tokenizer {
namespace {

// Takes the matches in a text, from the left, and passes on the parts that a behavior makes.
class PartMaker {
 public:
  PartMaker(std::string_view text, Behavior behavior, bool inverted, const Model& rest,
            Workspace& workspace, Ids& ids)
      : text_(text),
        behavior_(behavior),
        inverted_(inverted),
        rest_(rest),
        workspace_(workspace),
        ids_(ids) {}

  void operator()(size_t begin, size_t end) {
    if (begin > end_) extend(begin, inverted_);
    extend(end, !inverted_);
  }

  void finish() {
    if (end_ < text_.size()) extend(text_.size(), inverted_);
    flush();
  }

 private:
  void extend(size_t end, bool is_match) {
    const bool merges = (behavior_ == Behavior::kContiguous && is_match == was_match_) ||
                        (behavior_ == Behavior::kMergedWithPrevious && is_match && !was_match_) ||
                        (behavior_ == Behavior::kMergedWithNext && !is_match && was_match_);
    if (!merges) flush();
    end_ = end;
    was_match_ = is_match;
  }

  void flush() {
    if (end_ > begin_ && !(behavior_ == Behavior::kRemoved && was_match_)) {
      rest_(text_.substr(begin_, end_ - begin_), workspace_, ids_);
    }
    begin_ = end_;
    heartbeat_at(turn_++);
  }

  std::string_view text_;
  Behavior behavior_;
  bool inverted_;
  const Model& rest_;
  Workspace& workspace_;
  Ids& ids_;
  /// The part that has not been passed on.
  size_t begin_ = 0;
  size_t end_ = 0;
  bool was_match_ = false;
  size_t turn_ = 0;
};

// end_of(text, at) says where the part that starts at `at` ends.
template <typename EndOf>
Model split_by_ends(EndOf end_of, Model rest) {
  return [end_of, rest = std::move(rest)](std::string_view text, Workspace& workspace, Ids& ids) {
    for (size_t at = 0, turn = 0; at < text.size(); heartbeat_at(turn++)) {
      const size_t end = end_of(text, at);
      rest(text.substr(at, end - at), workspace, ids);
      at = end;
    }
  };
}

}  // namespace

Model split_by_search(Search search, Behavior behavior, bool inverted, Model rest) {
  return [=, search = std::move(search), rest = std::move(rest)](std::string_view text,
                                                                 Workspace& workspace, Ids& ids) {
    PartMaker parts(text, behavior, inverted, rest, workspace, ids);
    search.for_each_match(text, std::ref(parts));
    parts.finish();
  };
}

Model split_by_pattern(Pattern pattern, Model rest) {
  return split_by_ends(
      [pattern](std::string_view text, size_t at) { return pattern.token_end(text, at, false); },
      std::move(rest));
}

Model split_at_punctuation(Behavior behavior, Model rest) {
  const bool is_new = behavior == Behavior::kRemoved || behavior == Behavior::kIsolated;
  const Trait punctuation = is_new ? Trait::kPunctuation : Trait::kOldPunctuation;
  return [behavior, punctuation, traits = Traits(), rest = std::move(rest)](
             std::string_view text, Workspace& workspace, Ids& ids) {
    PartMaker parts(text, behavior, false, rest, workspace, ids);
    for (size_t at = 0; at < text.size();) {
      const auto [code, length] = character_at(text, at);
      if (traits.has(code, punctuation)) parts(at, at + length);
      at += length;
    }
    parts.finish();
  };
}

Model split_into_words(WordEdges edges, Model rest) {
  return [edges, traits = Traits(), rest = std::move(rest)](std::string_view text,
                                                            Workspace& workspace, Ids& ids) {
    enum class Run : uint8_t { kWhite, kAlone, kWord, kOther };
    const auto run_of = [&](uint32_t code) {
      if (traits.has(code, Trait::kWhite)) return Run::kWhite;
      if (edges == WordEdges::kPunctuation && traits.has(code, Trait::kPunctuation))
        return Run::kAlone;
      if (edges == WordEdges::kWordCharacters && traits.has(code, Trait::kWord)) return Run::kWord;
      return Run::kOther;
    };
    Run run = Run::kWhite;
    size_t start = 0;
    for (size_t at = 0, turn = 0; at < text.size();) {
      const auto [code, length] = character_at(text, at);
      if (const Run next = run_of(code); next != run || next == Run::kAlone) {
        if (run != Run::kWhite) rest(text.substr(start, at - start), workspace, ids);
        heartbeat_at(turn++);
        start = at;
        run = next;
      }
      at += length;
    }
    if (run != Run::kWhite) rest(text.substr(start), workspace, ids);
  };
}

Model split_by_length(size_t length, Model rest) {
  if (length == 0) return rest;
  return split_by_ends(
      [length](std::string_view text, size_t at) {
        for (size_t i = 0; i < length && at < text.size(); ++i) at += character_at(text, at).length;
        return at;
      },
      std::move(rest));
}

}  // namespace shardsmith::tokenizer
