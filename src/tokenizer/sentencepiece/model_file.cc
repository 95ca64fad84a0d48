#include "tokenizer/sentencepiece/model_file.h"

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "base/text.h"

namespace shardsmith::tokenizer {
namespace {

using Piece = SentencePieceFile::Piece;

[[noreturn]] void damaged(std::string_view cause) {
  fail<DataError>("it is not a whole SentencePiece model: {}", cause);
}

// A field of the Protocol Buffers wire format.
struct Field {
  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;
};

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  damaged("it is cut off");
}

template <typename Visit>
void for_each_field(std::string_view rest, Visit visit) {
  while (!rest.empty()) {
    const uint64_t tag = take_varint(rest);
    Field field{tag >> 3};
    uint64_t length = 0;
    switch (tag & 7) {
      case 0:
        field.integer = take_varint(rest);
        break;
      case 1:
        length = 8;
        break;
      case 2:
        length = take_varint(rest);
        break;
      case 5:
        length = 4;
        break;
      default:
        damaged("a field has an unknown wire type");
    }
    if (length > rest.size()) damaged("it is cut off");
    field.bytes = rest.substr(0, length);
    rest.remove_prefix(length);
    visit(field);
  }
}

template <typename Enum>
Enum enum_of(const Field& field, Enum last, std::string_view name) {
  if (field.integer < 1 || field.integer > static_cast<uint64_t>(last)) {
    fail<DataError>("it has the unknown {} {}", name, field.integer);
  }
  return static_cast<Enum>(field.integer);
}

Piece parse_piece(std::string_view message) {
  Piece piece;
  for_each_field(message, [&](const Field& field) {
    if (field.number == 1) piece.text = field.bytes;
    if (field.number == 2 && field.bytes.size() == sizeof piece.score) {
      std::memcpy(&piece.score, field.bytes.data(), sizeof piece.score);
    }
    if (field.number == 3) piece.type = enum_of(field, Piece::Type::kByte, "piece type");
  });
  constexpr size_t kLongestPiece = 8000;
  if (piece.text.empty() || piece.text.size() >= kLongestPiece || !is_utf8(piece.text)) {
    damaged("a piece is empty, too long, or not UTF-8");
  }
  if (!std::isfinite(piece.score)) damaged("a score is not a number");
  return piece;
}

void read_trainer(const Field& field, SentencePieceFile& model) {
  if (field.number == 3) {
    model.algorithm = enum_of(field, SentencePieceFile::Algorithm::kCharacter, "model type");
  }
  if (field.number == 24) model.whitespace_as_suffix = field.integer != 0;
  if (field.number == 35) model.byte_fallback = field.integer != 0;
  if (field.number == 44) model.unknown_surface = field.bytes;
  if (field.bytes.empty()) return;
  if (field.number == 46) model.bos_piece = field.bytes;
  if (field.number == 47) model.eos_piece = field.bytes;
  if (field.number == 48) model.pad_piece = field.bytes;
}

void read_normalizer(const Field& field, SentencePieceFile& model) {
  if (field.number == 2) model.character_map = field.bytes;
  if (field.number == 3) model.add_dummy_prefix = field.integer != 0;
  if (field.number == 4) model.remove_extra_whitespace = field.integer != 0;
  if (field.number == 5) model.escape_whitespace = field.integer != 0;
}

}  // namespace

SentencePieceFile parse_sentencepiece(std::string_view file) {
  SentencePieceFile model;
  bool has_normalizer = false;
  for_each_field(file, [&](const Field& part) {
    if (part.number == 1) model.pieces.push_back(parse_piece(part.bytes));
    if (part.number == 2) for_each_field(part.bytes, [&](auto f) { read_trainer(f, model); });
    if (part.number == 3) for_each_field(part.bytes, [&](auto f) { read_normalizer(f, model); });
    if (part.number == 5) model.denormalizer = part.bytes;
    has_normalizer = has_normalizer || part.number == 3;
  });
  // A file that is cut between two fields still parses. The trainer writes this one last.
  if (!has_normalizer) damaged("it has no normalizer_spec, so it may be cut off");
  return model;
}

SentencePieceFile parse_normalizer_spec(std::string_view message) {
  SentencePieceFile rules;
  for_each_field(message, [&](const Field& field) { read_normalizer(field, rules); });
  return rules;
}

}  // namespace shardsmith::tokenizer
