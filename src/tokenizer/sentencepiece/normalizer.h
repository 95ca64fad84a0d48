#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "tokenizer/sentencepiece/character_map.h"
#include "tokenizer/sentencepiece/model_file.h"
#include "tokenizer/trie.h"

namespace shardsmith::tokenizer {

/// SentencePiece's normalization, except that marks come out as spaces (see marks.h).
class SentencePieceNormalizer {
 public:
  explicit SentencePieceNormalizer(const SentencePieceFile& model);

  /// Replaces the contents of `result`.
  void normalize(std::string_view text, std::string& result) const;

 private:
  CharacterMap::Rule next_step(std::string_view text) const;
  void append_mapped(std::string_view text, std::string& result) const;

  CharacterMap map_;
  /// User-defined symbols, which no rule changes.
  Trie kept_;
  bool prefix_;
  bool suffix_;
  bool squeezes_;
  bool has_marks_;
  /// What an ASCII byte becomes when ASCII follows it, or kAsk if that is not one certain byte.
  static constexpr uint8_t kAsk = 0x80;
  std::array<uint8_t, 256> ascii_;
};

}  // namespace shardsmith::tokenizer
