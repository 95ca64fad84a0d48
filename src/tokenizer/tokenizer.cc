// Finding a tokenizer's file, and telling its kind.

#include "shardsmith/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "io/folder.h"
#include "io/reader.h"
#include "tokenizer/engine.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/sentencepiece/model_file.h"

namespace shardsmith {
namespace tokenizer {
namespace {

constexpr int64_t kLargestFile = 1 << 30;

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

// The tokenizer's file in a model's folder, or else the path itself.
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

// A SentencePiece model opens with its first piece, which opens with its text.
bool is_sentencepiece(std::string_view file) {
  return file.size() > 3 && file[0] == '\n' && file[2] == '\n' &&
         static_cast<uint8_t>(file[1]) > static_cast<uint8_t>(file[3]) + 1;
}

bool is_rank_file(std::string_view text) {
  const std::string_view line = trim(text.substr(0, text.find('\n')));
  const size_t space = line.find_first_of(" \t");
  return space != std::string_view::npos && space % 4 == 0 && is_digits(trim(line.substr(space)));
}

Loaded load_any(std::string_view file, std::string_view config, const std::string& hash,
                const TokenizerOptions& options) {
  const std::string text =
      is_sentencepiece(file) ? "" : io::transcoded(std::string(file), "it", "");
  if (is_rank_file(trim(text))) return load_tiktoken(text, hash, options);
  if (options.pattern) throw UsageError("--pattern is for tiktoken rank files, and this is none");
  if (text.empty() && !file.empty()) return load_sentencepiece(file, options);
  if (trim(text).starts_with('{')) return load_huggingface(text, config, options);
  if (text.starts_with("version https://git-lfs")) {
    throw DataError("it is a Git LFS pointer. Run `git lfs pull`.");
  }
  throw DataError("it is not a SentencePiece model, a tokenizer.json or a tiktoken rank file");
}

std::shared_ptr<const Tokenizer::Engine> load(std::string_view file, std::string_view config,
                                              const std::string& name,
                                              const TokenizerOptions& options) {
  const std::string hash = to_hex(sha256(file));
  try {
    Loaded loaded = load_any(file, config, hash, options);
    loaded.info.hash = hash;
    loaded.info.parse_special = options.parse_special;
    return std::make_shared<const Tokenizer::Engine>(std::move(loaded));
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", printable(name, 1000), error.what());
  } catch (const UsageError& error) {
    fail<UsageError>("{}: {}", printable(name, 1000), error.what());
  }
}

std::shared_ptr<const Tokenizer::Engine> load_file(const std::string& path,
                                                   const TokenizerOptions& options) {
  if (io::status(path).size > kLargestFile) {
    fail<DataError>("{} is larger than a tokenizer's limit of 1 GiB", printable(path, 1000));
  }
  const std::string config = io::join(io::parent_of(path), "tokenizer_config.json");
  const bool has_config = io::name_of(path) == "tokenizer.json" && io::exists(config);
  return load(io::read_file(path), has_config ? io::read_file(config) : "", path, options);
}

}  // namespace

void choose_ends(const TokenizerOptions& options,
                 const std::function<std::optional<uint32_t>(const std::string&)>& find,
                 TokenizerInfo& info) {
  const auto choose = [&](const std::optional<std::string>& token, std::optional<uint32_t>& id) {
    if (!token) return;
    id = find(*token);
    if (!id) fail<UsageError>("it has no token '{}'", printable(*token));
  };
  choose(options.bos_token, info.bos_id);
  choose(options.eos_token, info.eos_id);
}

}  // namespace tokenizer

Tokenizer::Tokenizer(std::shared_ptr<const Engine> engine) : engine_(std::move(engine)) {}

Tokenizer::Tokenizer(const std::string& path, const TokenizerOptions& options)
    : engine_(tokenizer::load_file(tokenizer::file_at(path), options)),
      origin_({io::join(io::canonical(io::parent_of(path)), io::name_of(path)), options}) {}

Tokenizer Tokenizer::from_bytes(std::string_view contents, const TokenizerOptions& options,
                                const std::string& name) {
  return Tokenizer(tokenizer::load(contents, "", name, options));
}

Tokenizer Tokenizer::from_function(std::function<std::vector<uint32_t>(std::string_view)> encode,
                                   TokenizerInfo info) {
  if (info.hash.empty()) throw UsageError("an external tokenizer needs a hash");
  info.kind = "external";
  tokenizer::Model model = [encode = std::move(encode)](std::string_view text, auto& /*workspace*/,
                                                        auto& ids) { ids.append(encode(text)); };
  return Tokenizer(
      std::make_shared<const Engine>(tokenizer::Loaded{std::move(model), std::move(info)}));
}

const TokenizerInfo& Tokenizer::info() const { return engine_->info(); }

}  // namespace shardsmith
