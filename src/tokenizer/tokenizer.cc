// Finding a tokenizer's file, and telling its kind.

#include "shardsmith/tokenizer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "columns/tokens.h"
#include "io/folder.h"
#include "io/reader.h"
#include "tokenizer/decoding/decoder.h"
#include "tokenizer/engine.h"
#include "tokenizer/folder/folder_tokens.h"
#include "tokenizer/signature/signature.h"

namespace shardsmith {
namespace tokenizer {
namespace {

using EnginePtr = std::shared_ptr<const Tokenizer::Engine>;

// In the order of choice.
constexpr std::array kFileNames = {"tokenizer.json", "spiece.model", "tokenizer.model"};

// What counts beside a tokenizer's file.
struct Surroundings {
  /// Its tokenizer_config.json names the roles of a tokenizer.json's tokens.
  std::string folder;
  /// Whether the folder itself was named, so that its added tokens count.
  bool is_whole = false;
  /// The `added_tokens` of a tokenizer.json that was passed over.
  Json passed_over;
};

std::string read_tokenizer_file(const std::string& path) {
  if (io::status(path).size > 1 << 30) {
    fail<DataError>("{} is larger than a tokenizer's limit of 1 GiB", printable(path, 1000));
  }
  return io::read_file(path);
}

bool changes_letters(const Json& normalizer) {
  const Json& type = member(normalizer, "type");
  return type == "Lowercase" || type == "StripAccents" ||
         std::ranges::any_of(member(normalizer, "normalizers"), changes_letters);
}

// The tokenizer.json that was made from a SentencePiece model may renumber its pieces, as Pegasus's
// does, or lower the text's case first, as ALBERT's does.
bool gives_other_ids(std::string_view model, const Json& file) {
  try {
    const auto pieces = parse_sentencepiece(model).pieces;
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
    return true;
  }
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

Loaded load_json(std::string text, const Surroundings& place, const TokenizerOptions& options) {
  Json file = parse_tokenizer_json(text);
  Json config;
  if (place.is_whole) {
    FolderTokens folder = read_folder_tokens(place.folder, member(file, "added_tokens"));
    file["added_tokens"] = merge_added_tokens(folder);
    config = std::move(folder.config);
  } else if (!place.folder.empty()) {
    config = read_folder_file(place.folder, "tokenizer_config.json");
  }
  Loaded loaded = load_huggingface(file, config, options);
  loaded.info.signature = huggingface_signature(file);
  loaded.make_decoder = [text = std::move(text), added = member(file, "added_tokens")] {
    try {
      Json again = parse_tokenizer_json(text);
      again["added_tokens"] = added;
      return huggingface_decoder(again);
    } catch (const Json::exception& error) {
      fail<DataError>("the tokenizer's decoder is damaged: {}", printable(error.what()));
    } catch (const DataError& error) {
      fail<DataError>("the tokenizer cannot decode: {}", error.what());
    }
  };
  // Datasets without a signature know such a folder by this file.
  if (const auto pieces = io::join(place.folder, "spiece.model");
      place.is_whole && io::exists(pieces)) {
    const std::string model = read_tokenizer_file(pieces);
    if (!gives_other_ids(model, file)) loaded.info.other_hashes.push_back(to_hex(sha256(model)));
  }
  return loaded;
}

Loaded load_any(std::string_view file, const Surroundings& place, const TokenizerOptions& options) {
  const auto folder_tokens = [&] {
    return place.is_whole ? read_folder_tokens(place.folder, place.passed_over) : FolderTokens();
  };
  std::string text = is_sentencepiece(file) ? "" : io::transcoded(std::string(file), "it", "");
  if (is_rank_file(trim(text))) return load_tiktoken(text, folder_tokens(), options);
  if (options.pattern) throw UsageError("--pattern is for tiktoken rank files, and this is none");
  if (text.empty() && !file.empty()) return load_sentencepiece(file, folder_tokens(), options);
  if (trim(text).starts_with('{')) return load_json(std::move(text), place, options);
  if (text.starts_with("version https://git-lfs")) {
    throw DataError("it is a Git LFS pointer. Run `git lfs pull`.");
  }
  throw DataError("it is not a SentencePiece model, a tokenizer.json or a tiktoken rank file");
}

EnginePtr load(std::string_view file, const Surroundings& place, const std::string& name,
               const TokenizerOptions& options) {
  try {
    Loaded loaded = load_any(file, place, options);
    loaded.info.hash = to_hex(sha256(file));
    std::erase(loaded.info.other_hashes, identity_of(loaded.info));
    loaded.info.parse_special = options.parse_special;
    return std::make_shared<const Tokenizer::Engine>(std::move(loaded));
  } catch (const Json::exception& error) {
    fail<DataError>("{}: it, or a list of tokens beside it, is not whole: {}",
                    printable(name, 1000), printable(error.what()));
  } catch (const DataError& error) {
    fail<DataError>("{}: {}", printable(name, 1000), error.what());
  } catch (const UsageError& error) {
    fail<UsageError>("{}: {}", printable(name, 1000), error.what());
  }
}

Json parse_if_possible(const std::string& path) {
  try {
    return parse_tokenizer_json(io::transcoded(read_tokenizer_file(path), path, ""));
  } catch (const Json::exception&) {
    return {};
  } catch (const DataError&) {
    return {};
  }
}

EnginePtr load_folder(const std::string& folder, const TokenizerOptions& options) {
  Surroundings place{folder, true};
  for (const char* name : kFileNames) {
    const std::string path = io::join(folder, name);
    if (!io::exists(path)) continue;
    try {
      return load(read_tokenizer_file(path), place, path, options);
    } catch (const DataError&) {
      // A spiece.model stands in for a tokenizer.json that is refused, if their ids agree.
      const std::string pieces = io::join(folder, "spiece.model");
      if (name != kFileNames[0] || !io::exists(pieces)) throw;
      const Json file = parse_if_possible(path);
      if (gives_other_ids(read_tokenizer_file(pieces), file)) throw;
      place.passed_over = member(file, "added_tokens");
    }
  }
  fail<NotFoundError>("{} holds no tokenizer.json, tokenizer.model or spiece.model",
                      printable(folder, 1000));
}

EnginePtr load_path(const std::string& path, const TokenizerOptions& options) {
  if (io::status(path).kind == io::Kind::kFolder) return load_folder(path, options);
  const bool has_usual_name = io::name_of(path) == kFileNames[0];
  return load(read_tokenizer_file(path), {has_usual_name ? io::canonical(io::parent_of(path)) : ""},
              path, options);
}

// A dataset without a signature was made by one file of a folder, without the folder's tokens.
std::optional<Tokenizer> file_with_hash(const Tokenizer::Origin& origin, const std::string& hash) {
  if (io::status(origin.path).kind != io::Kind::kFolder) return std::nullopt;
  for (const char* name : kFileNames) {
    const std::string path = io::join(origin.path, name);
    if (io::exists(path) && to_hex(sha256(read_tokenizer_file(path))) == hash) {
      return Tokenizer(path, origin.options);
    }
  }
  return std::nullopt;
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
    : engine_(tokenizer::load_path(path, options)),
      origin_({io::join(io::canonical(io::parent_of(path)), io::name_of(path)), options}) {}

Tokenizer Tokenizer::from_bytes(std::string_view contents, const TokenizerOptions& options,
                                const std::string& name) {
  return Tokenizer(tokenizer::load(contents, {}, name, options));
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

std::optional<Tokenizer> Tokenizer::as_recorded(const TokenizerInfo& column) const {
  Tokenizer same = *this;
  if (origin_ && column.signature.empty()) {
    same = tokenizer::file_with_hash(*origin_, column.hash).value_or(*this);
  }
  TokenizerInfo known = same.info();
  if (!are_same_tokenizer(known, column)) return std::nullopt;
  known.hash = column.hash;
  known.pattern = column.pattern;
  known.signature = column.signature;
  known.other_hashes = column.other_hashes;
  // A copy of the file may lack the tokenizer_config.json that named these.
  if (!known.bos_id) known.bos_id = column.bos_id;
  if (!known.eos_id) known.eos_id = column.eos_id;
  same.engine_ = std::make_shared<const Engine>(*same.engine_, std::move(known));
  return same;
}

}  // namespace shardsmith
