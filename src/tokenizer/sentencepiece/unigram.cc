// sentencepiece carries one float through a whole text, so where two segmentations of a word nearly
// tie, rounding decides, and that depends on all that came before. We carry the same float. With a
// word's pieces the cache holds a bound: while the float is smaller, no rounding can change them.
// Past the bound, the word is searched again from the true score.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <memory>
#include <utility>

#include "tokenizer/sentencepiece/models.h"
#include "tokenizer/trie.h"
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
      : scores_(std::move(definition.scores)), unknowns_(definition.unknowns) {
    for (const auto& [piece, id] : definition.pieces) {
      pieces_.put(piece, id);
      joins_.add_token(piece);
    }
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
    if (word.size() <= WordCache::kLongestShort) return encode_part(word, score, run);
    joins_.for_each_part(word,
                         [&](std::string_view part) { score = encode_part(part, score, run); });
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

  std::vector<float> scores_;
  Unknowns unknowns_;
  Trie pieces_;
  Joins joins_;
  CutRule rule_ = CutRule::by_vocabulary(&joins_);
};

}  // namespace

Model unigram_model(UnigramDefinition definition) {
  return std::bind_front(&UnigramModel::encode,
                         std::make_shared<UnigramModel>(std::move(definition)));
}

}  // namespace shardsmith::tokenizer
