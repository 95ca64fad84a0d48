#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace shardsmith::tokenizer {

/// A SentencePiece model's own rules of normalization: a double-array trie in the layout of
/// darts-clone, whose values are the places of replacement strings.
class CharacterMap {
 public:
  /// An empty blob has no rules. Throws DataError.
  explicit CharacterMap(std::string_view blob);

  bool empty() const { return units_.empty(); }

  struct Rule {
    /// Zero if no rule matches.
    size_t length = 0;
    std::string_view replacement;
  };
  /// The longest rule that starts the text. Throws DataError if that is damaged.
  Rule longest_rule(std::string_view text) const;

  /// Whether some rule starts with these bytes.
  bool has_prefix(std::string_view bytes) const;

 private:
  /// Moves to a node's child, if it has one by that byte.
  bool step(uint32_t& node, char byte) const;

  std::vector<uint32_t> units_;
  /// Each ends with NUL.
  std::string replacements_;
};

}  // namespace shardsmith::tokenizer
