#include "tokenizer/engine.h"

#include <arrow/array/util.h>
#include <arrow/memory_pool.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/builders.h"
#include "columns/cells.h"
#include "columns/conform.h"
#include "tokenizer/decoding/decoder.h"

namespace shardsmith {
namespace {

using tokenizer::Workspace;

constexpr size_t kLongestText = 1 << 30;

template <typename Id>
DataPtr narrowed(std::span<const uint32_t> ids, const TypePtr& type) {
  // A thread's first block from Arrow's pool costs it a huge page, which a small batch would feel.
  const auto bytes = static_cast<int64_t>(ids.size() * sizeof(Id));
  const BufferPtr values = bytes < (32 << 10)
                               ? unwrap(arrow::AllocateBuffer(bytes, arrow::system_memory_pool()))
                               : allocate<Id>(std::ssize(ids));
  std::ranges::transform(ids, values->mutable_data_as<Id>(),
                         [](uint32_t id) { return static_cast<Id>(id); });
  return arrow::ArrayData::Make(type, std::ssize(ids), {nullptr, values}, 0);
}

DataPtr narrowest(std::span<const uint32_t> ids, int64_t vocab_size) {
  auto bits = static_cast<uint32_t>(vocab_size - 1);
  for (const uint32_t id : ids) bits |= id;
  if (bits <= UINT8_MAX) return narrowed<uint8_t>(ids, arrow::uint8());
  if (bits <= UINT16_MAX) return narrowed<uint16_t>(ids, arrow::uint16());
  return narrowed<uint32_t>(ids, arrow::uint32());
}

}  // namespace

Tokenizer::Engine::Engine(tokenizer::Loaded loaded)
    : shared_(std::make_shared<Shared>()), info_(std::move(loaded.info)) {
  shared_->model = std::move(loaded.model);
  shared_->make_decoder = std::move(loaded.make_decoder);
}

Tokenizer::Engine::Engine(const Engine& other, TokenizerInfo info)
    : shared_(other.shared_), info_(std::move(info)) {}

const tokenizer::Decoder& Tokenizer::Engine::decoder() const {
  const tokenizer::Decoder* known = shared_->decoder;
  if (known != nullptr) return *known;
  if (!shared_->make_decoder) throw UsageError("a tokenizer that is a function cannot decode");
  auto made = std::make_unique<const tokenizer::Decoder>(shared_->make_decoder());
  return shared_->decoder.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

void Tokenizer::Engine::check(const EncodeOptions& options) const {
  const bool lacks_bos = options.bos && !info_.bos_id;
  if (lacks_bos || (options.eos && !info_.eos_id)) {
    fail<UsageError>(
        "the tokenizer has no {0} token that --{1} could add. Name one with --{1}-token.",
        lacks_bos ? "BOS" : "EOS", lacks_bos ? "bos" : "eos");
  }
}

std::string_view Tokenizer::Engine::fault_of(std::string_view text) {
  if (text.size() > kLongestText) return "the text is longer than the limit of 1 GiB";
  return is_utf8(text) ? "" : "the text is not UTF-8";
}

Tokenizer::Engine::Encoded Tokenizer::Engine::encode(std::span<const std::string_view> texts,
                                                     const EncodeOptions& options) const {
  const ObjectPool<Workspace>::Loan loan(workspaces_);
  Workspace& workspace = *loan;
  tokenizer::Ids& ids = workspace.ids;
  ids.resize(0);
  Encoded encoded;
  encoded.lengths.reserve(texts.size());
  for (const std::string_view text : texts) {
    heartbeat();
    const size_t start = ids.size();
    if (options.bos && info_.bos_id) ids.push(*info_.bos_id);
    workspace.opens_text = true;
    shared_->model(text, workspace, ids);
    if (options.eos && info_.eos_id) ids.push(*info_.eos_id);
    encoded.lengths.push_back(static_cast<int64_t>(ids.size() - start));
  }
  encoded.ids = narrowest(ids.from(0), info_.vocab_size);
  return encoded;
}

DataPtr join_encoded(std::span<const Tokenizer::Engine::Encoded> parts, int threads) {
  ListColumn lists;
  std::vector<int64_t> starts = {0};
  TypePtr type = arrow::uint8();
  for (const auto& [lengths, ids] : parts) {
    for (const int64_t length : lengths) lists.append(length);
    starts.push_back(starts.back() + ids->length);
    if (ids->type->byte_width() > type->byte_width()) type = ids->type;
  }
  const TypePtr list = starts.back() > INT32_MAX ? arrow::large_list(type) : arrow::list(type);
  if (parts.size() == 1) return lists.finish(list, parts[0].ids);
  const int width = type->byte_width();
  const BufferPtr values = allocate<char>(starts.back() * width);
  parallel_for(parts.size(), threads, [&](size_t i) {
    const DataPtr ids = conform(parts[i].ids, type);
    std::copy_n(ids->buffers[1]->data(), ids->length * width,
                values->mutable_data() + (starts[i] * width));
  });
  return lists.finish(list, arrow::ArrayData::Make(type, starts.back(), {nullptr, values}, 0));
}

std::vector<uint32_t> Tokenizer::encode(std::string_view text, const EncodeOptions& options) const {
  engine_->check(options);
  if (const auto fault = Engine::fault_of(text); !fault.empty()) fail<DataError>("{}", fault);
  const DataPtr narrow = engine_->encode({&text, 1}, options).ids;
  std::vector<uint32_t> ids(narrow->length);
  for (int64_t i = 0; i < narrow->length; ++i) ids[i] = integer_at(*narrow, i);
  return ids;
}

std::string Tokenizer::decode(std::span<const uint32_t> ids,
                              const TokenDecodeOptions& options) const {
  return engine_->decoder()(ids, options);
}

std::string Tokenizer::decode(std::span<const int64_t> ids,
                              const TokenDecodeOptions& options) const {
  constexpr int64_t kIgnoredLabel = -100;
  std::vector<uint32_t> kept;
  kept.reserve(ids.size());
  for (const int64_t id : ids) {
    if (id == kIgnoredLabel) continue;
    if (!std::in_range<uint32_t>(id)) tokenizer::fail_unknown_id(id);
    kept.push_back(static_cast<uint32_t>(id));
  }
  return decode(kept, options);
}

std::shared_ptr<arrow::Array> Tokenizer::encode_batch(std::span<const std::string_view> texts,
                                                      const EncodeOptions& options) const {
  engine_->check(options);
  // A small batch has small jobs, so that the threads end together.
  size_t all_bytes = 0;
  for (const std::string_view text : texts) all_bytes += text.size();
  const size_t job_bytes = std::clamp<size_t>(all_bytes / 64, 32 << 10, 256 << 10);
  std::vector<size_t> starts = {0};
  for (size_t i = 0, bytes = 0; i + 1 < texts.size(); ++i) {
    bytes += texts[i].size() + 16;
    if (bytes < job_bytes) continue;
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
