#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tokenizer/unicode/unicode.h"

namespace shardsmith::tokenizer {

/// A set of characters.
class CodeSet {
 public:
  CodeSet() = default;
  CodeSet(uint32_t first, uint32_t last) : edges_{first, last + 1} {}

  static CodeSet with(Trait trait);
  /// A general category or a script, by a name that `\p{...}` takes.
  static std::optional<CodeSet> named(std::string_view name);

  bool contains(uint32_t code) const;
  /// Where its ranges begin and end, in turn.
  const std::vector<uint32_t>& edges() const { return edges_; }
  bool operator==(const CodeSet&) const = default;

  CodeSet operator~() const;
  CodeSet operator|(const CodeSet& other) const;
  CodeSet operator&(const CodeSet& other) const { return ~(~*this | ~other); }
  /// With the characters that differ from its own only in case.
  CodeSet in_any_case() const;

 private:
  /// The range lies above all that it has.
  void append(uint32_t begin, uint32_t end);

  std::vector<uint32_t> edges_;
};

}  // namespace shardsmith::tokenizer
