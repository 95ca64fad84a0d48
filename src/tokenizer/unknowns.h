#pragma once

#include <array>
#include <cstdint>

#include "tokenizer/ids.h"

namespace shardsmith::tokenizer {

/// While a word is segmented, a character that is no token stands as its code plus this.
constexpr uint32_t kUnknown = kIdLimit;

/// What a model makes of characters that are no tokens.
struct Unknowns {
  /// Without one, and without byte tokens, such characters are dropped.
  uint32_t id = kNoId;
  /// Whether a run of them gives one id.
  bool fused = false;
  bool falls_back_on_bytes = false;
  std::array<uint32_t, 256> byte_ids{};
  /// Whether a space in the text stands for U+2581.
  bool space_is_mark = false;

  bool drops() const { return id == kNoId && !falls_back_on_bytes; }
  bool fuses() const { return fused && id != kNoId && !falls_back_on_bytes; }

  /// Gives ids to the unknown characters from `start` on.
  void resolve(Ids& ids, size_t start) const;
  /// Then shortens the runs of the unknown id, if the model does.
  void fuse(Ids& ids, size_t start) const;
};

}  // namespace shardsmith::tokenizer
