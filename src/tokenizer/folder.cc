#include "tokenizer/folder.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "io/folder.h"
#include "io/reader.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/sentencepiece/model_file.h"

namespace shardsmith::tokenizer {
namespace {

bool changes_letters(const Json& normalizer) {
  const Json& type = member(normalizer, "type");
  return type == "Lowercase" || type == "StripAccents" ||
         std::ranges::any_of(member(normalizer, "normalizers"), changes_letters);
}

// The tokenizer.json that was made from a SentencePiece model may renumber its pieces, as Pegasus's
// does, or lower the text's case first, as ALBERT's does.
bool gives_other_ids(const std::string& model_path, const std::string& json_path) {
  if (std::max(io::status(model_path).size, io::status(json_path).size) > kLargestFile)
    return false;
  try {
    const std::string model = io::read_file(model_path);
    const auto pieces = parse_sentencepiece(model).pieces;
    const Json file = parse_json<Json>(io::transcoded(io::read_file(json_path), json_path, ""));
    const Json& vocabulary = file.at("model").at("vocab");
    for (size_t id = 0; id < pieces.size(); ++id) {
      if (pieces[id].type != SentencePieceFile::Piece::Type::kNormal) continue;
      const std::string text(pieces[id].text);
      const bool agrees = vocabulary.is_array()
                              ? id < vocabulary.size() && vocabulary[id].at(0) == text
                              : member(vocabulary, text.c_str()) == id;
      if (!agrees) return true;
    }
    return changes_letters(member(file, "normalizer"));
  } catch (const Json::exception&) {
    return false;
  } catch (const DataError&) {
    return false;
  }
}

}  // namespace

std::string file_at(const std::string& path) {
  if (io::status(path).kind != io::Kind::kFolder) return path;
  std::string pieces = io::join(path, "spiece.model");
  const std::string json = io::join(path, "tokenizer.json");
  if (io::exists(pieces) && !(io::exists(json) && gives_other_ids(pieces, json))) return pieces;
  for (const std::string& file : {json, io::join(path, "tokenizer.model")}) {
    if (io::exists(file)) return file;
  }
  fail<NotFoundError>("{} holds no tokenizer.json, tokenizer.model or spiece.model",
                      printable(path, 1000));
}

}  // namespace shardsmith::tokenizer
