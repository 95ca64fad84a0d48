#include "shardsmith/tokenizer.h"

#include <arrow/array/util.h>

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/cells.h"
#include "io/folder.h"
#include "io/reader.h"
#include "tokenizer/engine.h"
#include "tokenizer/folder.h"

namespace shardsmith {
namespace tokenizer {
namespace {

class External : public Model {
 public:
  explicit External(std::function<std::vector<uint32_t>(std::string_view)> encode)
      : encode_(std::move(encode)) {}

  void encode(std::string_view text, Workspace& /*workspace*/, Ids& ids) const override {
    ids.append(encode_(text));
  }

 private:
  std::function<std::vector<uint32_t>(std::string_view)> encode_;
};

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
  return Tokenizer(std::make_shared<const Engine>(tokenizer::Loaded{
      std::make_unique<tokenizer::External>(std::move(encode)), std::move(info)}));
}

const TokenizerInfo& Tokenizer::info() const { return engine_->info(); }

std::vector<uint32_t> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  engine_->check(options);
  if (const auto fault = Engine::fault_of(text); !fault.empty()) fail<DataError>("{}", fault);
  const DataPtr narrow = engine_->encode({&text, 1}, options).ids;
  std::vector<uint32_t> ids(narrow->length);
  for (int64_t i = 0; i < narrow->length; ++i) ids[i] = integer_at(*narrow, i);
  return ids;
}

std::shared_ptr<arrow::Array> Tokenizer::encode_batch(std::span<const std::string_view> texts,
                                                      const EncodeOptions& options) const {
  constexpr size_t kBytesPerJob = 256 << 10;
  engine_->check(options);
  std::vector<size_t> starts = {0};
  for (size_t i = 0, bytes = 0; i + 1 < texts.size(); ++i) {
    bytes += texts[i].size() + 16;
    if (bytes < kBytesPerJob) continue;
    starts.push_back(i + 1);
    bytes = 0;
  }
  std::vector<Engine::Encoded> parts(starts.size());
  starts.push_back(texts.size());
  const int threads = info().kind == "external" ? 1 : 0;
  parallel_for(parts.size(), threads, [&](size_t job) {
    for (size_t i = starts[job]; i < starts[job + 1]; ++i) {
      const std::string_view fault = Engine::fault_of(texts[i]);
      if (!fault.empty()) fail<DataError>("text {}: {}", i, fault);
    }
    parts[job] =
        engine_->encode(texts.subspan(starts[job], starts[job + 1] - starts[job]), options);
  });
  return arrow::MakeArray(join_encoded(parts, threads));
}

}  // namespace shardsmith
