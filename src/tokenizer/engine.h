#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "columns/buffers.h"
#include "tokenizer/model.h"

namespace shardsmith {

/// A model, and the workspaces that threads borrow to run it.
class Tokenizer::Engine {
 public:
  explicit Engine(tokenizer::Loaded loaded);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  const TokenizerInfo& info() const { return info_; }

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
  class Loan;

  std::unique_ptr<const tokenizer::Model> model_;
  TokenizerInfo info_;
  /// Owned. No lock guards them, so that none can be held across a fork.
  mutable std::array<std::atomic<tokenizer::Workspace*>, 256> idle_{};
};

/// One list array of the parts' texts, in order.
DataPtr join_encoded(std::span<const Tokenizer::Engine::Encoded> parts, int threads);

}  // namespace shardsmith
