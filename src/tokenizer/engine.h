#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/object_pool.h"
#include "columns/buffers.h"
#include "tokenizer/model.h"

namespace shardsmith {

/// A model, and the workspaces that threads borrow to run it.
class Tokenizer::Engine {
 public:
  explicit Engine(tokenizer::Loaded loaded);
  /// Shares the other's model.
  Engine(const Engine& other, TokenizerInfo info);

  const TokenizerInfo& info() const { return info_; }
  const tokenizer::Model& model() const { return shared_->model; }
  /// Made at the first call. Throws DataError, and UsageError for an external tokenizer.
  const tokenizer::Decoder& decoder() const;
  ObjectPool<tokenizer::Workspace>& workspaces() const { return workspaces_; }

  /// Throws UsageError if the model lacks a token that the options ask for.
  void check(const EncodeOptions& options) const;
  /// Why a text cannot be encoded, or nothing.
  static std::string_view fault_of(std::string_view text);

  /// The ids of some texts, end to end, in the narrowest type that holds the model's and theirs.
  struct Encoded {
    std::vector<int64_t> lengths;
    DataPtr ids;
  };
  /// On this thread. The options have been checked, and no text has a fault.
  Encoded encode(std::span<const std::string_view> texts, const EncodeOptions& options) const;

 private:
  struct Shared {
    tokenizer::Model model;
    std::function<tokenizer::Decoder()> make_decoder;
    /// Threads may race to make it, since a lock that is held would not survive fork.
    std::atomic<const tokenizer::Decoder*> decoder = nullptr;

    ~Shared() { delete decoder.load(); }
  };

  std::shared_ptr<Shared> shared_;
  TokenizerInfo info_;
  mutable ObjectPool<tokenizer::Workspace> workspaces_;
};

/// One list array of the parts' texts, in order.
DataPtr join_encoded(std::span<const Tokenizer::Engine::Encoded> parts, int threads);

}  // namespace shardsmith
