// PCRE2 never sees Unicode. The characters that a pattern cannot tell apart share one byte, and
// both the pattern and the text are written in those bytes. So the Unicode version is ours whatever
// the library's is, and even a class of 700 ranges costs one lookup.

#include "tokenizer/regex/search.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <map>
#include <new>
#include <set>
#include <utility>

#include "base/heartbeat.h"
#include "base/text.h"
#include "base/utf8.h"
#include "tokenizer/model.h"
#include "tokenizer/unicode/runs.h"

namespace shardsmith::tokenizer {
namespace {

template <auto kFree>
struct PcreFree {
  void operator()(auto* object) const { kFree(object); }
};

// What a thread needs to match.
struct MatchMemory {
  static constexpr uint32_t kMostSteps = 100'000'000;
  static constexpr size_t kMostBytes = 256 << 20;

  MatchMemory() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_set_match_limit(context.get(), kMostSteps);
    pcre2_set_heap_limit(context.get(), kMostBytes >> 10);
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }

  std::unique_ptr<pcre2_match_data, PcreFree<pcre2_match_data_free>> data{
      pcre2_match_data_create(1, nullptr)};
  std::unique_ptr<pcre2_match_context, PcreFree<pcre2_match_context_free>> context{
      pcre2_match_context_create(nullptr)};
  std::unique_ptr<pcre2_jit_stack, PcreFree<pcre2_jit_stack_free>> stack{
      pcre2_jit_stack_create(32 << 10, kMostBytes, nullptr)};
};

// ASCII stands for itself.
struct Alphabet {
  Alphabet(std::string_view pattern, std::span<const CodeSet> sets) {
    for (uint32_t code = 0; code < 0x80; ++code) {
      runs.push_back(code << 8 | code);
      examples.push_back(code);
    }
    std::set<uint32_t> edges = {0x80};
    for (const CodeSet& set : sets) edges.insert(set.edges().begin(), set.edges().end());
    std::map<std::vector<bool>, size_t> bytes;
    for (const uint32_t code : edges) {
      if (code < 0x80 || code == kCodeLimit) continue;
      std::vector<bool> members;
      for (const CodeSet& set : sets) members.push_back(set.contains(code));
      const auto [entry, is_new] = bytes.try_emplace(std::move(members), examples.size());
      if (is_new) examples.push_back(code);
      if (examples.size() > 256) {
        refuse_pattern(pattern, "more than 128 kinds of characters outside ASCII");
      }
      runs.push_back(code << 8 | entry->second);
    }
  }

  std::string spell(const CodeSet& set) const {
    std::string ranges;
    for (size_t byte = 0; byte < examples.size(); ++byte) {
      if (!set.contains(examples[byte])) continue;
      const size_t first = byte;
      while (byte + 1 < examples.size() && set.contains(examples[byte + 1])) ++byte;
      ranges += fmt::format(R"(\x{:02x})", first);
      if (byte > first) ranges += fmt::format(R"(-\x{:02x})", byte);
    }
    return ranges.empty() ? R"([^\x00-\xff])" : '[' + ranges + ']';
  }

  std::vector<uint32_t> runs;
  /// A character for each byte.
  std::vector<uint32_t> examples;
};

}  // namespace

class Search::Regex {
 public:
  Regex(std::string_view pattern, const Expression& expression, const Alphabet& alphabet)
      : pattern_(printable(pattern)), bytes_(alphabet.runs) {
    std::vector<std::string> classes;
    classes.reserve(expression.sets.size());
    for (const CodeSet& set : expression.sets) classes.push_back(alphabet.spell(set));
    std::string source;
    for (auto use = expression.uses.begin(); const char c : expression.skeleton) {
      source += c == Expression::kSet ? classes[*use++] : std::string(1, c);
    }
    int error = 0;
    size_t place = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                              PCRE2_USE_OFFSET_LIMIT, &error, &place, nullptr));
    if (!code_) refuse_pattern(pattern, "what PCRE2 rejects (" + message_of(error) + ")");
    // Where the system forbids generated code, PCRE2 interprets.
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  }

  void for_each_match(std::string_view text,
                      const std::function<void(size_t, size_t)>& found) const {
    if (skip_ascii(text, 0) == text.size()) return match(text, found);
    std::string bytes(text.size(), 0);
    size_t count = 0;
    for (size_t at = 0; at < text.size();) {
      const size_t end = skip_ascii(text, at);
      count += text.copy(&bytes[count], end - at, at);
      for (at = end; at < text.size() && static_cast<uint8_t>(text[at]) >= 0x80;) {
        const auto [code, length] = character_at(text, at);
        bytes[count++] = static_cast<char>(bytes_[code]);
        at += length;
      }
    }
    bytes.resize(count);
    size_t characters = 0;
    size_t at = 0;
    const auto place_of = [&](size_t character) {
      while (characters < character) {
        const size_t same = skip_ascii({bytes.data(), character}, characters) - characters;
        at += same > 0 ? same : character_at(text, at).length;
        characters += std::max<size_t>(same, 1);
      }
      return at;
    };
    match(bytes, [&](size_t begin, size_t end) {
      const size_t start = place_of(begin);
      found(start, place_of(end));
    });
  }

 private:
  static std::string message_of(int error) {
    std::array<PCRE2_UCHAR, 256> message{};
    pcre2_get_error_message(error, message.data(), message.size());
    return reinterpret_cast<const char*>(message.data());
  }

  template <typename Found>
  void match(std::string_view bytes, const Found& found) const {
    // A search tries only so many starts, so that a slow one can be interrupted.
    constexpr size_t kStartsAtOnce = 4096;
    thread_local const MatchMemory own;
    pcre2_match_data* const data = own.data.get();
    pcre2_match_context* const context = own.context.get();
    const size_t* const places = pcre2_get_ovector_pointer(data);
    const auto* const subject = reinterpret_cast<PCRE2_SPTR>(bytes.empty() ? "" : bytes.data());
    size_t last_end = SIZE_MAX;
    for (size_t at = 0, turn = 0; at <= bytes.size(); heartbeat_at(turn++)) {
      pcre2_set_offset_limit(context, std::min(at + kStartsAtOnce, bytes.size()));
      const int result = pcre2_match(code_.get(), subject, bytes.size(), at, 0, data, context);
      if (result == PCRE2_ERROR_NOMATCH) {
        at += kStartsAtOnce + 1;
        if (at <= bytes.size()) heartbeat();
        continue;
      }
      if (result < 0) {
        fail<DataError>("the tokenizer's pattern {} backtracks past the limit on a text ({})",
                        pattern_, message_of(result));
      }
      const size_t begin = places[0];
      const size_t end = places[1];
      at = end + (begin == end ? 1 : 0);
      if (std::exchange(last_end, end) != end) found(begin, end);
    }
  }

  std::string pattern_;
  RunTable bytes_;
  std::unique_ptr<pcre2_code, PcreFree<pcre2_code_free>> code_;
};

Search::Search(std::string literal) : literal_(std::move(literal)) {}

Search::Search(std::string_view pattern, Syntax syntax) {
  const Expression expression = parse_expression(pattern, syntax);
  regex_ = std::make_shared<Regex>(pattern, expression, Alphabet(pattern, expression.sets));
}

void Search::for_each_match(std::string_view text,
                            const std::function<void(size_t, size_t)>& found) const {
  if (regex_) return regex_->for_each_match(text, found);
  if (literal_.empty()) return;
  for (size_t at = text.find(literal_); at != std::string_view::npos;
       at = text.find(literal_, at + literal_.size())) {
    found(at, at + literal_.size());
  }
}

void Search::replace_all(std::string_view text, std::string_view content,
                         std::string& result) const {
  const size_t most = result.size() + most_normalized(text.size());
  size_t copied = 0;
  const auto replace = [&](size_t begin, size_t end) {
    check_normalized(result.append(text.substr(copied, begin - copied)).append(content).size(),
                     most);
    copied = end;
  };
  for_each_match(text, std::ref(replace));
  result += text.substr(copied);
}

}  // namespace shardsmith::tokenizer
