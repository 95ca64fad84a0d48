#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace shardsmith::tokenizer {

constexpr uint32_t kCodeLimit = 0x110000;

/// A byte for each character. A run is its first code << 8 | its value.
using Runs = std::span<const uint32_t>;

inline uint8_t value_in(Runs runs, uint32_t code) {
  return static_cast<uint8_t>(std::ranges::upper_bound(runs, code << 8 | 0xFF)[-1]);
}

/// Calls visit(begin, end, value) for each run.
template <typename Visit>
void for_each_run(Runs runs, Visit visit) {
  for (size_t i = 0; i < runs.size(); ++i) {
    const uint32_t end = i + 1 < runs.size() ? runs[i + 1] >> 8 : kCodeLimit;
    visit(runs[i] >> 8, end, static_cast<uint8_t>(runs[i]));
  }
}

/// Calls visit(code, parts) for each entry of a table in which the parts follow code << 8 | their
/// number.
template <typename Visit>
void for_each_sequence(std::span<const uint32_t> table, Visit visit) {
  for (size_t i = 0; i < table.size(); i += 1 + (table[i] & 0xFF)) {
    visit(table[i] >> 8, table.subspan(i + 1, table[i] & 0xFF));
  }
}

/// Runs, with the characters in common use spelled out.
class RunTable {
 public:
  explicit RunTable(Runs runs) : runs_(runs.begin(), runs.end()) {
    for_each_run(runs, [&](uint32_t, uint32_t end, uint8_t value) {
      table_.resize(std::min(end, kTabled), value);
    });
  }
  uint8_t operator[](uint32_t code) const {
    return code < kTabled ? table_[code] : value_in(runs_, code);
  }

 private:
  static constexpr uint32_t kTabled = 0x20000;
  std::vector<uint32_t> runs_;
  std::vector<uint8_t> table_;
};

}  // namespace shardsmith::tokenizer
