#include "tokenizer/unicode/code_set.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <string>

#include "base/text.h"
#include "tokenizer/unicode/runs.h"

namespace shardsmith::tokenizer {
namespace {

struct PropertyName {
  std::string_view name;
  uint32_t value;
};

#include "tokenizer/unicode/properties.inc"

std::optional<uint32_t> value_of_name(std::span<const PropertyName> names, std::string_view name) {
  const auto found = std::ranges::find(names, name, &PropertyName::name);
  return found != names.end() ? std::optional(found->value) : std::nullopt;
}

}  // namespace

void CodeSet::append(uint32_t begin, uint32_t end) {
  if (!edges_.empty() && edges_.back() >= begin) {
    edges_.back() = std::max(edges_.back(), end);
  } else {
    edges_.insert(edges_.end(), {begin, end});
  }
}

CodeSet CodeSet::with(Trait trait) {
  const Traits traits;
  CodeSet set;
  for (uint32_t code = 0; code < kCodeLimit; ++code) {
    if (traits.has(code, trait)) set.append(code, code + 1);
  }
  return set;
}

std::optional<CodeSet> CodeSet::named(std::string_view name) {
  std::string key = ascii_lower(name);
  std::erase_if(key, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  const size_t equals = key.find('=');
  const std::string property = equals == std::string::npos ? "" : key.substr(0, equals);
  key.erase(0, equals + 1);
  const auto categories = value_of_name(kGeneralNames, key);
  const auto script = value_of_name(kScriptNames, key);
  CodeSet set;
  if (categories && is_one_of(property, {"", "gc", "generalcategory"})) {
    for_each_run(kGeneralRuns, [&](uint32_t begin, uint32_t end, uint8_t category) {
      if ((*categories >> category & 1) != 0) set.append(begin, end);
    });
  } else if (script && is_one_of(property, {"", "sc", "script"})) {
    for_each_run(kScriptRuns, [&](uint32_t begin, uint32_t end, uint8_t number) {
      if (number == *script) set.append(begin, end);
    });
  } else {
    return std::nullopt;
  }
  return set;
}

bool CodeSet::contains(uint32_t code) const {
  return (std::ranges::upper_bound(edges_, code) - edges_.begin()) % 2 == 1;
}

CodeSet CodeSet::operator~() const {
  CodeSet set;
  std::ranges::set_symmetric_difference(edges_, std::array{0U, kCodeLimit},
                                        std::back_inserter(set.edges_));
  return set;
}

CodeSet CodeSet::operator|(const CodeSet& other) const {
  CodeSet set;
  std::span<const uint32_t> one = edges_;
  std::span<const uint32_t> two = other.edges_;
  while (!one.empty() || !two.empty()) {
    if (one.empty() || (!two.empty() && two[0] < one[0])) std::swap(one, two);
    set.append(one[0], one[1]);
    one = one.subspan(2);
  }
  return set;
}

CodeSet CodeSet::in_any_case() const {
  std::vector<uint32_t> codes;
  for_each_sequence(kCases, [&](uint32_t first, std::span<const uint32_t> others) {
    if (contains(first) || std::ranges::any_of(others, [&](uint32_t c) { return contains(c); })) {
      codes.push_back(first);
      codes.insert(codes.end(), others.begin(), others.end());
    }
  });
  std::ranges::sort(codes);
  CodeSet cases;
  for (const uint32_t code : codes) cases.append(code, code + 1);
  return *this | cases;
}

}  // namespace shardsmith::tokenizer
