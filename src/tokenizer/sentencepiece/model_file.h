#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace shardsmith::tokenizer {

/// What encoding and decoding need of sentencepiece_model.proto. The views point into the file.
struct SentencePieceFile {
  enum class Algorithm : uint8_t { kUnigram = 1, kBpe, kWord, kCharacter };
  struct Piece {
    enum class Type : uint8_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };
    std::string_view text;
    float score = 0;
    Type type = Type::kNormal;
  };

  std::vector<Piece> pieces;
  Algorithm algorithm = Algorithm::kUnigram;
  bool whitespace_as_suffix = false;
  bool byte_fallback = false;
  std::string_view bos_piece = "<s>";
  std::string_view eos_piece = "</s>";
  std::string_view pad_piece = "<pad>";

  std::string_view unknown_surface = " \xE2\x81\x87 ";
  /// The rules for decoded text, for parse_normalizer_spec().
  std::string_view denormalizer;

  std::string_view character_map;
  bool add_dummy_prefix = true;
  bool remove_extra_whitespace = true;
  bool escape_whitespace = true;
};

/// Throws DataError.
SentencePieceFile parse_sentencepiece(std::string_view file);
/// A model with nothing but those rules of normalization.
SentencePieceFile parse_normalizer_spec(std::string_view message);

}  // namespace shardsmith::tokenizer
