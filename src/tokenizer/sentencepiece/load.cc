#include <algorithm>
#include <bit>
#include <cfloat>
#include <memory>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "tokenizer/bpe/bpe.h"
#include "tokenizer/decoding/decoder.h"
#include "tokenizer/folder/bare_model.h"
#include "tokenizer/marks.h"
#include "tokenizer/sentencepiece/models.h"
#include "tokenizer/signature/signature.h"

namespace shardsmith::tokenizer {
namespace {

using Type = SentencePieceFile::Piece::Type;
using Algorithm = SentencePieceFile::Algorithm;

std::optional<uint32_t> find_piece(const SentencePieceFile& file, std::string_view text) {
  const auto found = std::ranges::find(file.pieces, text, &SentencePieceFile::Piece::text);
  if (found == file.pieces.end()) return std::nullopt;
  return found - file.pieces.begin();
}

Unknowns unknowns_of(const SentencePieceFile& file) {
  Unknowns unknowns{.fused = true,
                    .falls_back_on_bytes = file.byte_fallback,
                    .space_is_mark = file.escape_whitespace};
  const auto unknown =
      std::ranges::find(file.pieces, Type::kUnknown, &SentencePieceFile::Piece::type);
  if (unknown != file.pieces.end()) unknowns.id = unknown - file.pieces.begin();
  if (unknowns.drops()) throw DataError("it has no piece for unknown characters");
  for (int byte = 0; file.byte_fallback && byte < 256; ++byte) {
    const auto id = find_piece(file, fmt::format("<0x{:02X}>", byte));
    if (!id) fail<DataError>("it has byte_fallback, but no piece for the byte {}", byte);
    unknowns.byte_ids[byte] = *id;
  }
  return unknowns;
}

// Calls visit(text, id, type) for each piece that normalized text can hold.
template <typename Visit>
void for_each_reachable(const SentencePieceFile& file, Visit visit) {
  for (uint32_t id = 0; id < file.pieces.size(); ++id) {
    const auto [text, score, type] = file.pieces[id];
    if (type != Type::kNormal && type != Type::kUserDefined && type != Type::kUnused) continue;
    // sentencepiece ignores a piece of NUL where bytes can stand in, and refuses any other with
    // one.
    if (text == std::string_view("\0", 1) && (file.byte_fallback || type == Type::kUnused))
      continue;
    if (text.find('\0') != std::string_view::npos) refuse("a piece with a NUL in it");
    auto seen = file.escape_whitespace ? with_marks_as_spaces(text) : std::string(text);
    if (seen) visit(std::move(*seen), id, type);
  }
}

// Ranks ascend as scores descend, with +0 ahead of -0.
uint32_t rank_of(float score) {
  const auto bits = std::bit_cast<uint32_t>(score);
  return bits >> 31 != 0 ? bits : 0x7FFFFFFF - bits;
}

// Any two symbols merge whose texts together are a piece, even characters that are none themselves.
Model bpe_of(const SentencePieceFile& file) {
  BpeDefinition bpe{.unknowns = unknowns_of(file)};
  bpe.vocabulary.reserve(file.pieces.size());
  std::vector<std::string> unused;
  for_each_reachable(file, [&](std::string text, uint32_t id, Type type) {
    if (type == Type::kUserDefined) {
      bpe.frozen.emplace_back(std::move(text), id);
    } else if (type == Type::kUnused) {
      unused.push_back(std::move(text));
    } else if (!bpe.vocabulary.put(std::move(text), id)) {
      fail<DataError>("it has the piece '{}' twice", printable(file.pieces[id].text));
    }
  });
  const auto symbol_of = [&](std::string_view text) {
    if (const auto id = bpe.vocabulary.find(text)) return *id;
    const Character first = character_at(text, 0);
    return first.length == text.size() ? kUnknown + first.code : kNoId;
  };
  const auto for_each_pair = [&](std::string_view text, auto visit) {
    for (size_t at = 1; at < text.size(); ++at) {
      const uint32_t left = is_continuation(text[at]) ? kNoId : symbol_of(text.substr(0, at));
      const uint32_t right = left == kNoId ? kNoId : symbol_of(text.substr(at));
      if (right != kNoId) visit(left, right);
    }
  };
  struct Pair {
    uint32_t left;
    uint32_t right;
    uint32_t result;
  };
  constexpr size_t kPiecesPerJob = 2048;
  const std::span pieces(bpe.vocabulary.begin(), bpe.vocabulary.end());
  std::vector<std::vector<Pair>> found((pieces.size() / kPiecesPerJob) + 1);
  parallel_for(found.size(), 0, [&](size_t job) {
    for (size_t i = job * kPiecesPerJob; i < std::min((job + 1) * kPiecesPerJob, pieces.size());
         ++i) {
      for_each_pair(pieces[i].first, [&](uint32_t left, uint32_t right) {
        found[job].push_back({left, right, pieces[i].second});
      });
    }
  });
  bpe.merges.reserve(std::ranges::distance(std::views::join(found)));
  for (const auto [left, right, result] : std::views::join(found)) {
    bpe.merges.put(left, right, rank_of(file.pieces[result].score), result);
  }
  // How sentencepiece takes those apart again depends on the rest of the text.
  for (const std::string& text : unused) {
    for_each_pair(text, [](uint32_t, uint32_t) { refuse("unused pieces that merges can make"); });
  }
  return bpe_model(std::move(bpe));
}

Model unigram_of(const SentencePieceFile& file) {
  constexpr float kUnknownPenalty = 10;
  UnigramDefinition unigram{.unknowns = unknowns_of(file)};
  float lowest = FLT_MAX;
  for (const auto [text, score, type] : file.pieces) {
    if (type == Type::kNormal) lowest = std::min(lowest, score);
    const auto bonus = static_cast<float>(0.1 * static_cast<double>(text.size() - 1));
    unigram.scores.push_back(type == Type::kUserDefined ? bonus : score);
  }
  unigram.scores.push_back(lowest - kUnknownPenalty);
  for_each_reachable(file, [&](std::string text, uint32_t id, Type type) {
    if (type != Type::kUnused) unigram.pieces.emplace_back(std::move(text), id);
  });
  return unigram_model(std::move(unigram));
}

// The text after an added token gets no dummy prefix.
Model with_prefix_only_at_start(SentencePieceFile file, Model rest) {
  const Model shared = [model = std::make_shared<const Model>(std::move(rest))](
                           std::string_view text, Workspace& workspace, Ids& ids) {
    (*model)(text, workspace, ids);
  };
  Model first = with_normalizer(file, shared);
  file.add_dummy_prefix = false;
  return [first = std::move(first), later = with_normalizer(file, shared)](
             std::string_view text, Workspace& workspace, Ids& ids) {
    (workspace.opens_text ? first : later)(text, workspace, ids);
  };
}

}  // namespace

Loaded load_sentencepiece(std::string_view contents, const FolderTokens& folder,
                          const TokenizerOptions& options) {
  const SentencePieceFile file = parse_sentencepiece(contents);
  if (file.algorithm == Algorithm::kWord) refuse("the model type 'word'");
  if (file.algorithm == Algorithm::kCharacter) refuse("the model type 'char'");
  const bool is_bpe = file.algorithm == Algorithm::kBpe;

  const auto control_id = [&](std::string_view text) {
    const auto id = find_piece(file, text);
    return id && file.pieces[*id].type == Type::kControl ? id : std::nullopt;
  };
  TokenizerInfo info{.kind = is_bpe ? "sentencepiece-bpe" : "sentencepiece-unigram",
                     .vocab_size = std::ssize(file.pieces),
                     .bos_id = control_id(file.bos_piece),
                     .eos_id = control_id(file.eos_piece),
                     .pad_id = control_id(file.pad_piece)};
  info.signature = sentencepiece_signature(file);
  // A folder may list thousands of tokens. Without any, no table is worth making.
  std::unordered_map<std::string_view, uint32_t> ids;
  const bool has_tokens =
      !folder.config.is_null() || !folder.numbered.empty() || !folder.in_file.empty();
  BareModel bare{.find = [&](const std::string& text) -> std::optional<uint32_t> {
    if (!has_tokens) return find_piece(file, text);
    const auto found = ids.find(text);
    return found != ids.end() ? std::optional(found->second) : std::nullopt;
  }};
  for (uint32_t id = 0; id < file.pieces.size(); ++id) {
    if (has_tokens) ids.emplace(file.pieces[id].text, id);
    if (file.pieces[id].type == Type::kUnknown) info.unk_id = id;
    if (file.pieces[id].type == Type::kControl) {
      bare.specials.push_back(
          {.text = std::string(file.pieces[id].text), .id = id, .is_plain_text = true});
    }
  }
  const std::vector<AddedToken> added = add_folder_tokens(bare, folder, options, info);

  // transformers follows this setting for Llama's kind of model, but not for T5's.
  const bool prefixes_only_start =
      is_bpe && file.add_dummy_prefix && member(folder.config, "legacy") == false;
  if (prefixes_only_start) info.signature = checksum(info.signature + " prefixes only the start");
  Model model = is_bpe ? bpe_of(file) : unigram_of(file);
  model = prefixes_only_start ? with_prefix_only_at_start(file, std::move(model))
                              : with_normalizer(file, std::move(model));
  return {with_folder_tokens(added, options.parse_special, std::move(model)), info,
          [contents = std::string(contents), added, prefixes_only_start] {
            return sentencepiece_decoder(contents, added, prefixes_only_start);
          }};
}

}  // namespace shardsmith::tokenizer
