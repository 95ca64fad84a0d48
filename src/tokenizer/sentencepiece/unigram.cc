// sentencepiece carries one float through a whole text, so where two segmentations of a word nearly
// tie, rounding decides, and that depends on all that came before. We carry the same float. With a
// word's pieces the cache holds a bound: while the float is smaller, no rounding can change them.
// Past the bound, the word is searched again from the true score.

#include <algorithm>
#include <bitset>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <numeric>
#include <utility>

#include "base/utf8.h"
#include "tokenizer/pieces/double_array.h"
#include "tokenizer/sentencepiece/models.h"
#include "tokenizer/words/words.h"

namespace shardsmith::tokenizer {
namespace {

// Past this size, sentencepiece moves its scores back to zero.
constexpr float kLargestScore = 100'000;
constexpr float kWorst = -std::numeric_limits<float>::infinity();

// The best way to reach a place in a word.
struct Node {
  float score = kWorst;
  float runner_up = kWorst;
  uint32_t symbol = kNoId;
  uint32_t length = 0;
};

class UnigramModel {
 public:
  explicit UnigramModel(UnigramDefinition definition)
      : pieces_(pieces_after("", definition.pieces)),
        scores_(std::move(definition.scores)),
        unknowns_(definition.unknowns) {
    std::iota(characters_.begin(), characters_.end(), kUnknown);
    for (const auto& [piece, id] : definition.pieces) {
      joins_.add_token(piece);
      for (size_t at = 0; at < piece.size();) {
        const auto [code, length] = character_at(piece, at);
        at += length;
        if (code >= kTabled) continue;
        is_in_piece_[code] = true;
        if (length == piece.size()) characters_[code] = id;
        if (length < piece.size()) is_in_longer_piece_[code] = true;
      }
    }
    rule_ = CutRule::by_vocabulary(&joins_, false);
  }

  void encode(std::string_view text, Workspace& workspace, Ids& ids) const {
    if (text.empty()) return;
    const size_t start = ids.size();
    Run run{workspace.cache, ids};
    float score = 0;
    const auto accept = [&](const WordCache::Entry& entry) {
      return add_scores({entry.ids.data(), entry.count}, entry.note, score);
    };
    const auto encode_word = [&](std::string_view word) { score = encode_any(word, score, run); };
    encode_word(encode_words(text, rule_, workspace.cache, ids, accept, encode_word));
    unknowns_.resolve(ids, start);
    unknowns_.fuse(ids, start);
  }

 private:
  struct Run {
    WordCache& cache;
    Ids& ids;
    std::vector<Node> nodes;
  };

  float score_of(uint32_t symbol) const {
    return scores_[std::min<size_t>(symbol, scores_.size() - 1)];
  }

  bool add_scores(std::span<const uint32_t> symbols, uint32_t bound, float& score) const {
    if (std::abs(score) >= static_cast<float>(bound)) return false;
    for (const uint32_t symbol : symbols) score += score_of(symbol);
    return true;
  }

  // Each of these returns the score after the word.
  float encode_any(std::string_view word, float score, Run& run) const {
    // Characters of three bytes or more belong to scripts in which few phrases come twice.
    const auto is_wide = [](char byte) { return static_cast<uint8_t>(byte) >= 0xE0; };
    if (word.size() <= WordCache::kLongestShort && std::ranges::count_if(word, is_wide) < 2) {
      return encode_part(word, score, run);
    }
    while (!word.empty()) {
      score = take_lone_characters(word, score, run.ids);
      size_t end = 0;
      while (end < word.size() && !is_lone(character_at(word, end).code)) {
        end += character_at(word, end).length;
      }
      if (end == 0) continue;
      joins_.for_each_part(word.substr(0, end), [&](std::string_view part) {
        const auto [code, length] = character_at(part, 0);
        if (length == part.size() && code < kTabled) {
          run.ids.push(characters_[code]);
          score = after(score_of(characters_[code]), score);
        } else {
          score = encode_part(part, score, run);
        }
      });
      word.remove_prefix(end);
    }
    return score;
  }

  bool is_lone(uint32_t code) const { return code < kTabled && !is_in_longer_piece_[code]; }

  // What search() gives where there is no choice.
  static float after(float added, float score) {
    if (std::abs(score) > kLargestScore) [[unlikely]] {
      return added;
    }
    return score + added;
  }

  // Encodes and removes the characters at the front that no piece joins to another.
  float take_lone_characters(std::string_view& word, float score, Ids& ids) const {
    constexpr size_t kBytesAtOnce = 1 << 16;
    const size_t end = std::min(word.size(), kBytesAtOnce);
    const std::string_view text = word;
    const bool fuses = unknowns_.fuses();
    const float unknown_score = scores_.back();
    uint32_t* out = ids.room(end);
    size_t at = 0;
    while (at < end) {
      Character character = character_at(text, at);
      if (!is_lone(character.code)) break;
      const uint32_t symbol = *out++ = characters_[character.code];
      score = after(score_of(symbol), score);
      at += character.length;
      // In a script that the model lacks, whole sentences give one id.
      for (; fuses && symbol >= kUnknown && at < end; at += character.length) {
        character = character_at(text, at);
        if (character.code >= kTabled || is_in_piece_[character.code]) break;
        score = after(unknown_score, score);
      }
    }
    ids.end_at(out);
    if (at >= kBytesAtOnce) heartbeat();
    word.remove_prefix(at);
    return score;
  }

  float encode_part(std::string_view word, float score, Run& run) const {
    const auto found = run.cache.find(word, WordCache::Role::kWord);
    if (found && add_scores(found->ids, found->note, score)) {
      run.ids.append(found->ids);
      return score;
    }
    const size_t start = run.ids.size();
    const uint32_t bound = search(word, score, run);
    if (bound > (found ? found->note : 0)) {
      run.cache.put(word, WordCache::Role::kWord, run.ids.from(start), bound);
    }
    return run.nodes.back().score;
  }

  // Viterbi's algorithm. Appends the best symbols, and returns their bound.
  uint32_t search(std::string_view word, float initial, Run& run) const {
    std::vector<Node>& nodes = run.nodes;
    nodes.assign(word.size() + 1, Node());
    nodes[0].score = initial;
    size_t frontier = 0;
    size_t characters = 0;
    float reach = 0;
    for (size_t at = 0; at < word.size(); ++characters) {
      if (characters % (1 << 16) == (1 << 16) - 1) heartbeat();
      if (const float offset = nodes[at].score; std::abs(offset) > kLargestScore) {
        for (size_t i = at; i <= frontier; ++i) nodes[i].score -= offset;
        reach = kLargestScore;
      }
      const float here = nodes[at].score;
      const auto offer = [&](size_t end, uint32_t symbol) {
        const float score = here + score_of(symbol);
        Node& node = nodes[end];
        node.runner_up = std::max(node.runner_up, std::min(score, node.score));
        if (score > node.score || node.length == 0) {
          node = {score, node.runner_up, symbol, static_cast<uint32_t>(end - at)};
        }
        frontier = std::max(frontier, end);
        reach = std::max(reach, std::abs(score - initial));
      };
      const Character character = character_at(word, at);
      bool is_piece = false;
      pieces_.for_each_match(word, at, [&](size_t end, uint32_t id) {
        is_piece = is_piece || end == at + character.length;
        offer(end, id);
      });
      if (!is_piece) offer(at + character.length, kUnknown + character.code);
      at += character.length;
    }

    const size_t start = run.ids.size();
    double margin = kLargestScore;
    for (size_t end = word.size(); end > 0; end -= nodes[end].length) {
      run.ids.push(nodes[end].symbol);
      margin = std::min(margin, double{nodes[end].score} - nodes[end].runner_up);
    }
    std::ranges::reverse(run.ids.from(start));

    // An addition errs by at most 2^-24 of its result, and a path has at most one for each
    // character. The margin must cover that for both rivals, in this search and in the later one.
    const double covered = (margin * (1 << 23) / static_cast<double>(characters + 1)) -
                           std::abs(initial) - (2.0 * reach);
    const double bound = std::min(covered, kLargestScore - 1 - (2.0 * reach));
    return bound > 0 ? static_cast<uint32_t>(bound) : 0;
  }

  DoubleArray pieces_;
  std::vector<float> scores_;
  Unknowns unknowns_;
  Joins joins_;
  CutRule rule_;
  /// By character: its symbol when it stands alone, and which pieces hold it.
  static constexpr uint32_t kTabled = 0x10000;
  std::vector<uint32_t> characters_ = std::vector<uint32_t>(kTabled);
  std::bitset<kTabled> is_in_piece_;
  std::bitset<kTabled> is_in_longer_piece_;
};

}  // namespace

Model unigram_model(UnigramDefinition definition) {
  return std::bind_front(&UnigramModel::encode,
                         std::make_shared<UnigramModel>(std::move(definition)));
}

}  // namespace shardsmith::tokenizer
