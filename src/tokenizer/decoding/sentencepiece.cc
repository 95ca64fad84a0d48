#include <charconv>
#include <memory>
#include <utility>

#include "tokenizer/decoding/decoder.h"
#include "tokenizer/marks.h"
#include "tokenizer/sentencepiece/models.h"

namespace shardsmith::tokenizer {
namespace {

class PieceDecoder {
 public:
  PieceDecoder(std::string contents, std::span<const AddedToken> added, bool prefixes_only_start)
      : contents_(std::move(contents)),
        file_(parse_sentencepiece(contents_)),
        prefixes_only_start_(prefixes_only_start) {
    for (const AddedToken& token : added) {
      if (token.id < file_.pieces.size() && file_.pieces[token.id].text == token.text &&
          file_.pieces[token.id].type == PieceType::kControl && token.is_plain_text) {
        continue;
      }
      added_[token.id] = {token.text, token.is_plain_text};
    }
    const SentencePieceFile rules = parse_normalizer_spec(file_.denormalizer);
    if (rules.character_map.empty()) return;
    denormalize_ = with_normalizer(rules, [](std::string_view text, Workspace& workspace, Ids&) {
      workspace.texts[1] = text;
    });
  }

  // Tokens that are spelled out cut the ids, as they cut the text when it was encoded.
  std::string decode(std::span<const uint32_t> ids, std::optional<bool> skips_special) const {
    std::string text;
    size_t done = 0;
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto added = added_.find(ids[i]);
      if (added == added_.end() && ids[i] >= file_.pieces.size()) fail_unknown_id(ids[i]);
      std::string_view spelling;
      if (added != added_.end()) {
        if (added->second.is_special && skips_special == true) continue;
        spelling = added->second.text;
      } else if (file_.pieces[ids[i]].type == PieceType::kControl && skips_special == false) {
        spelling = file_.pieces[ids[i]].text;
      } else {
        continue;
      }
      text += decode_pieces(ids.subspan(done, i - done), done == 0 || !prefixes_only_start_);
      text += spelling;
      done = i + 1;
    }
    return text += decode_pieces(ids.subspan(done), done == 0 || !prefixes_only_start_);
  }

 private:
  using PieceType = SentencePieceFile::Piece::Type;

  // Any added token among the ids is one to leave out.
  std::string decode_pieces(std::span<const uint32_t> ids, bool has_prefix) const {
    std::string text;
    std::string bytes;
    const auto end_bytes = [&] {
      if (!bytes.empty())
        text += with_replacement_characters(std::exchange(bytes, {}), Fault::kEachByte);
    };
    bool drops_space = file_.remove_extra_whitespace || (file_.add_dummy_prefix && has_prefix);
    for (const uint32_t id : ids) {
      const bool is_added = !added_.empty() && added_.contains(id);
      const PieceType type = is_added ? PieceType::kControl : file_.pieces[id].type;
      std::string_view piece = is_added ? "" : file_.pieces[id].text;
      if (type == PieceType::kByte && piece.size() == 6) {
        uint8_t byte = 0;
        std::from_chars(&piece[3], &piece[5], byte, 16);
        bytes += static_cast<char>(byte);
        continue;
      }
      end_bytes();
      if (type == PieceType::kUnknown) text += file_.unknown_surface;
      if (type == PieceType::kUnknown || type == PieceType::kControl) continue;
      if (drops_space && text.empty() && piece.starts_with(kSpaceMark)) {
        piece.remove_prefix(kSpaceMark.size());
        drops_space = file_.remove_extra_whitespace;
      }
      append_with_marks_as_spaces(text, piece);
    }
    end_bytes();
    text = with_replacement_characters(std::move(text), Fault::kEachByte);
    if (!denormalize_) return text;
    const auto workspace = std::make_unique<Workspace>();
    denormalize_(text, *workspace, workspace->ids);
    return std::move(workspace->texts[1]);
  }

  std::string contents_;
  SentencePieceFile file_;
  bool prefixes_only_start_;
  TokenTexts added_;
  Model denormalize_;
};

}  // namespace

Decoder sentencepiece_decoder(std::string contents, std::span<const AddedToken> added,
                              bool prefixes_only_start) {
  // It holds views of its own text, so it cannot move.
  return [decoder = std::make_shared<const PieceDecoder>(
              std::move(contents), added, prefixes_only_start)](std::span<const uint32_t> ids,
                                                                const TokenDecodeOptions& options) {
    return decoder->decode(ids, options.skip_special_tokens);
  };
}

}  // namespace shardsmith::tokenizer
