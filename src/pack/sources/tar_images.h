#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/warnings.h"

namespace shardsmith {

/// Tells which member of a tar's sample is its image, from the members' suffixes in lower case and
/// from what the archive's other samples hold. An image that accompanies the image elsewhere, or
/// is named as a mask, does not stand in for an image that is missing.
class TarImages {
 public:
  using Suffixes = std::span<const std::string_view>;

  /// `asked` is the suffix that the user named, or empty.
  TarImages(std::string asked, std::string input, Warnings& warnings)
      : asked_(std::move(asked)), input_(std::move(input)), warnings_(warnings) {}

  /// Takes each sample once, in order, and before it is chosen from.
  void learn(Suffixes sample);
  /// Whether no other sample can change the choice.
  bool is_plain(Suffixes sample) const;
  std::optional<size_t> choose(Suffixes sample);

  /// Whether any sample so far has had an image, or with `asked`, that one.
  bool has_images() const { return has_images_; }

 private:
  enum class Rank : uint8_t { kCertain, kBare, kPhoto, kOther, kDerived, kMask, kNone };
  struct Counts {
    /// Samples in which it was the best image, and those in which another was.
    int64_t best = 0;
    int64_t beside = 0;
    bool was_chosen = false;
    bool was_warned_of = false;
  };

  Rank rank_of(std::string_view suffix) const;
  bool accompanies(std::string_view suffix) const;
  std::optional<size_t> best_of(Suffixes sample) const;
  Counts& counts_of(std::string_view suffix);
  void warn(std::string_view suffix, const std::string& message);

  std::string asked_;
  std::string input_;
  Warnings& warnings_;
  std::map<std::string, Counts, std::less<>> counts_;
  /// Shared by the suffixes that come once `counts_` is full.
  Counts uncounted_;
  int64_t samples_ = 0;
  bool has_images_ = false;
};

}  // namespace shardsmith
