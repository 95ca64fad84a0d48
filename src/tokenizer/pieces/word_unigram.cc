#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <utility>

#include "base/heartbeat.h"
#include "base/utf8.h"
#include "tokenizer/pieces/double_array.h"
#include "tokenizer/pieces/pieces.h"

namespace shardsmith::tokenizer {
namespace {

class WordUnigramModel {
 public:
  WordUnigramModel(const Vocabulary& tokens, ScoredPieces definition)
      : model_(std::move(definition)),
        unknown_score_(std::ranges::min(model_.scores) - 10),
        pieces_(pieces_after("", tokens)) {
    byte_ids_.fill(kNoId);
    for (int byte = 0; model_.falls_back_on_bytes && byte < 256; ++byte) {
      byte_ids_[byte] = tokens.find(fmt::format("<0x{:02X}>", byte)).value_or(kNoId);
    }
  }

  void encode(std::string_view word, Workspace& workspace, Ids& ids) const {
    std::array<Place, 128> few;
    std::vector<Place> many(word.size() < few.size() ? 0 : word.size() + 1);
    Place* const places = many.empty() ? few.data() : many.data();
    PlainSpecials::encode(workspace, ids, [&](bool avoids) {
      search(word, avoids, places);
      return follow(word, avoids, places, ids);
    });
  }

 private:
  // The best way to reach a place in a word.
  struct Place {
    double score;
    /// kNoId for an unknown character.
    uint32_t id;
    uint32_t length;
  };

  // Viterbi's algorithm. Of equals, the longer last piece wins.
  void search(std::string_view word, bool avoids, Place* places) const {
    std::fill_n(places, word.size() + 1, Place{0, kNoId, 0});
    for (size_t at = 0, turn = 0; at < word.size(); heartbeat_at(turn++)) {
      const double here = places[at].score;
      const auto offer = [&](size_t end, uint32_t id, double score) {
        if (places[end].length == 0 || here + score > places[end].score) {
          places[end] = {here + score, id, static_cast<uint32_t>(end - at)};
        }
      };
      const size_t next = at + character_at(word, at).length;
      bool is_piece = false;
      pieces_.for_each_match(word, at, [&](size_t end, uint32_t id) {
        if (avoids && model_.specials.contains(id)) return;
        is_piece = is_piece || end == next;
        offer(end, id, model_.scores[id]);
      });
      if (!is_piece) offer(next, kNoId, unknown_score_);
      at = next;
    }
  }

  // Appends the ids of the best path, which is followed from its end.
  bool follow(std::string_view word, bool avoids, const Place* places, Ids& ids) const {
    const size_t start = ids.size();
    bool has_special = false;
    const auto is_unknown = [&](size_t end) {
      return places[end].id == kNoId || places[end].id == model_.unknown;
    };
    for (size_t end = word.size(); end > 0;) {
      size_t begin = end;
      do {
        has_special = has_special || model_.specials.contains(places[begin].id);
        begin -= places[begin].length;
      } while (begin > 0 && is_unknown(end) && is_unknown(begin));
      if (is_unknown(end)) {
        push_unknown_reversed(word.substr(begin, end - begin), avoids, ids);
      } else {
        ids.push(places[end].id);
      }
      end = begin;
    }
    std::ranges::reverse(ids.from(start));
    return has_special;
  }

  void push_unknown_reversed(std::string_view run, bool avoids, Ids& ids) const {
    uint32_t whole = kNoId;
    pieces_.for_each_match(run, 0, [&](size_t end, uint32_t id) {
      if (end == run.size()) whole = id;
    });
    if (whole != kNoId && !avoids) return ids.push(whole);
    const auto id_of = [&](char byte) { return byte_ids_[static_cast<uint8_t>(byte)]; };
    if (std::ranges::any_of(run, [&](char byte) { return id_of(byte) == kNoId; })) {
      return ids.push(id_of_unknown(model_.unknown));
    }
    for (size_t i = run.size(); i > 0; --i) ids.push(id_of(run[i - 1]));
  }

  ScoredPieces model_;
  double unknown_score_;
  DoubleArray pieces_;
  std::array<uint32_t, 256> byte_ids_;
};

}  // namespace

Model word_unigram_model(const Vocabulary& tokens, ScoredPieces definition) {
  return std::bind_front(&WordUnigramModel::encode,
                         std::make_shared<WordUnigramModel>(tokens, std::move(definition)));
}

}  // namespace shardsmith::tokenizer
