#pragma once

// Texts, such as chats, that spell special tokens except where they quote someone, and of whose
// tokens some are to be marked.

#include <algorithm>
#include <set>
#include <span>
#include <string_view>
#include <vector>

#include "tokenizer/added_tokens.h"
#include "tokenizer/engine.h"

namespace shardsmith::tokenizer {

/// Places count bytes, lie between characters, and ascend.
struct MarkedText {
  std::string_view text;
  /// Where each marked part begins and ends.
  std::vector<size_t> edges;
  /// A special token's spelling stays text if it covers one of these.
  std::vector<size_t> quotes;
};

/// What the stages that take out added tokens ask and tell while such a text is encoded.
struct Markup {
  /// An added token, with any white space that it takes.
  struct Place {
    size_t begin;
    size_t end;
    /// Among the workspace's ids.
    size_t position;
  };

  std::string_view text;
  std::span<const size_t> quotes;
  std::vector<Place> places;
  /// The ids of the tokens whose spellings stayed text.
  std::set<uint32_t> quoted;
  /// Set if a normalizer has moved a spelling, so that it cannot be told from a quoted one.
  bool is_unsure = false;
  /// If set, it collects every added token.
  std::vector<AddedToken>* all = nullptr;

  void meet(std::span<const AddedToken> tokens) const {
    if (all != nullptr) all->insert(all->end(), tokens.begin(), tokens.end());
  }
  bool is_quoted(std::string_view spelling, uint32_t id);
  void add_token(std::string_view spelling, size_t position);
};

std::vector<AddedToken> added_tokens_of(const Tokenizer& tokenizer);

/// Gives texts their ids, and a 1 for each token that overlaps a marked part. For one thread.
class MarkedEncoder {
 public:
  /// The tokenizer is a native one, and outlives this.
  explicit MarkedEncoder(const Tokenizer& tokenizer);

  /// Returns why it has left the text out, or nothing. One without a marked token is left out.
  std::string_view add(const MarkedText& marked);
  /// The ids, and a list of uint8 for each text.
  std::pair<Tokenizer::Engine::Encoded, DataPtr> finish();

 private:
  void encode(Markup& markup, std::string_view part, Ids& ids) const;
  bool has_quoted_token(size_t first) const;
  std::string_view mark(const MarkedText& marked, size_t first);
  /// How many of the workspace's ids end at or before the place, and how many begin before it.
  std::pair<size_t, size_t> count_before(size_t place, size_t first);

  const Tokenizer& tokenizer_;
  ObjectPool<Workspace>::Loan workspace_;
  Markup markup_;
  Ids prefix_;
  size_t encoded_again_ = 0;
  std::vector<int64_t> lengths_;
  std::vector<uint8_t> masks_;
};

}  // namespace shardsmith::tokenizer
