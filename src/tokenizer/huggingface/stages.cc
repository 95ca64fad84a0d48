#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "tokenizer/huggingface/file.h"
#include "tokenizer/marks.h"
#include "tokenizer/words/splitters.h"

namespace shardsmith::tokenizer {
namespace {

using Family = Pattern::Family;
using Prefix = Spacing::Prefix;

void list_stages(const Json& stage, const char* members, int depth, std::vector<const Json*>& all) {
  if (stage.is_null()) return;
  if (depth > 8) refuse("sequences nested more than 8 deep");
  if (all.size() == 256) refuse("more than 256 " + std::string(members));
  if (stage.at("type") != "Sequence") return all.push_back(&stage);
  for (const Json& inner : stage.at(members)) list_stages(inner, members, depth + 1, all);
}

// Empty for a pattern that is a string.
std::string expression_of(const Json& pattern) {
  const Json& regex = member(pattern, "Regex");
  return regex.is_null() ? ""
                         : (regex.is_object() ? regex.at("pattern") : regex).get<std::string>();
}

Behavior behavior_of(const Json& stage) {
  constexpr std::array<std::string_view, 5> kNames = {"removed", "isolated", "mergedwithprevious",
                                                      "mergedwithnext", "contiguous"};
  const std::string name = stage.value("behavior", "Isolated");
  const auto* const found = std::ranges::find(kNames, name_key(name));
  if (found == kNames.end()) refuse_stage("split behavior", name);
  return static_cast<Behavior>(found - kNames.begin());
}

std::string one_character(const Json& stage, const char* key) {
  std::string text = stage.at(key);
  if (text.empty() || character_at(text, 0).length != text.size()) {
    fail<DataError>("its {} '{}' is not one character", key, printable(text));
  }
  return text;
}

// Later splitters see only what the first gives them, so only its cuts are safe.
class PreTokenizerReader {
 public:
  PreTokenizerReader(const Json& model, Stages& stages) : model_(model), stages_(stages) {}

  void read_piece_normalizer(const std::string& type, const Json& stage) {
    if (type == "Metaspace") return read_metaspace(stage, "prepend");
    if (type != "PrefixSpace") refuse_stage("piece normalizer", type);
    stages_.spacing.prefix = Prefix::kAlways;
  }

  void read(const std::string& type, const Json& stage) {
    if (stages_.byte_level) {
      read_after_bytes(type, stage);
    } else if (type == "Split") {
      read_split(stage);
    } else if (type == "Digits") {
      add(Pattern{flag(stage, "individual_digits") ? Family::kEachDigit : Family::kDigitRuns});
    } else if (type == "BertPreTokenizer") {
      add(std::bind_front(split_into_words, WordEdges::kPunctuation),
          SafeCuts::kBeforeWhiteAndPunctuation);
    } else if (type == "Whitespace" || type == "WhitespaceSplit") {
      const auto edges = type == "Whitespace" ? WordEdges::kWordCharacters : WordEdges::kOnlyWhite;
      add(std::bind_front(split_into_words, edges), SafeCuts::kBeforeWhite);
    } else if (type == "Punctuation") {
      add(std::bind_front(split_at_punctuation, behavior_of(stage)));
    } else if (type == "CharDelimiterSplit") {
      add(Search(one_character(stage, "delimiter")), Behavior::kRemoved);
    } else if (type == "FixedLength") {
      add(std::bind_front(split_by_length, stage.at("length").get<size_t>()));
    } else if (type == "Metaspace") {
      read_metaspace_splitter(stage);
    } else if (type == "ByteLevel") {
      read_byte_level(stage);
    } else {
      refuse_stage("pre-tokenizer", type);
    }
    last_type_ = type;
  }

  // PCRE2 is slow, so the safe cuts of some common patterns are listed, and the cache serves them.
  void find_cuts_of_known_expressions() {
    const std::vector<std::string> deepseek = {
        R"(\p{N}{1,3})", "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+",
        R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
        R"(| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"};
    const std::vector<std::string> bloom = {
        " ?[^(\\s|[.,!?\u2026\u3002\uFF0C\u3001\u0964\u06D4\u060C])]+"};
    if (has_spacing() || expressions_.size() != stages_.splitters.size()) return;
    if (expressions_ == deepseek) stages_.cuts = SafeCuts::kAfterWords;
    if (expressions_ == bloom) stages_.cuts = SafeCuts::kAfterLetters;
  }

 private:
  bool has_spacing() const {
    const Spacing& spacing = stages_.spacing;
    return spacing.prefix != Prefix::kNever || spacing.mark != " " || spacing.squeezes;
  }

  void add(std::function<Model(Model)> before, SafeCuts cuts = SafeCuts::kNone) {
    if (stages_.splitters.empty() && !has_spacing()) stages_.cuts = cuts;
    stages_.splitters.push_back({std::move(before)});
  }
  void add(Pattern pattern) {
    stages_.splitters.push_back({std::bind_front(split_by_pattern, pattern), pattern});
  }
  void add(Search search, Behavior behavior, bool inverted = false) {
    add(std::bind_front(split_by_search, std::move(search), behavior, inverted));
  }

  void split_before(const std::string& mark) {
    const Spacing& spacing = stages_.spacing;
    const bool is_first = stages_.splitters.empty();
    add(Search(mark), Behavior::kMergedWithNext);
    if (mark == kSpaceMark) stages_.splitters.back().pattern = {Family::kBeforeSpaces};
    if (!is_first || mark != spacing.mark) return;
    if (!spacing.squeezes) stages_.cuts = SafeCuts::kBeforeSpaces;
    if (spacing.squeezes && spacing.prefix == Prefix::kAlways)
      stages_.cuts = SafeCuts::kBeforeWhite;
  }

  void read_metaspace(const Json& stage, const char* scheme_key) {
    const char* const usual = flag(stage, "add_prefix_space", true) ? "always" : "never";
    const Json& given = member(stage, scheme_key);
    const std::string scheme = given.is_null() ? usual : given.get<std::string>();
    if (!is_one_of(scheme, {"always", "first", "never"})) refuse_stage("prepend_scheme", scheme);
    const std::string match = stage.value("whitespace_match", "only_space");
    if (!is_one_of(match, {"only_space", "any_unicode"})) refuse_stage("whitespace_match", match);
    const Prefix prefix = scheme == "first" ? Prefix::kFirst : Prefix::kAlways;
    stages_.spacing = {scheme == "never" ? Prefix::kNever : prefix,
                       one_character(stage, "replacement"), match == "any_unicode"};
  }

  void read_metaspace_splitter(const Json& stage) {
    read_metaspace(stage, "prepend_scheme");
    const bool splits = flag(stage, "split", true);
    if (stages_.splitters.size() == 1 && last_type_ == "WhitespaceSplit" && splits &&
        stages_.spacing.prefix == Prefix::kAlways) {
      stages_.splitters.clear();
      stages_.spacing.squeezes = true;
    }
    if (!stages_.splitters.empty()) refuse("Metaspace after another pre-tokenizer");
    if (splits) split_before(stages_.spacing.mark);
  }

  void read_byte_level(const Json& stage) {
    if (flag(stage, "add_prefix_space")) {
      if (!stages_.splitters.empty() || stages_.spacing.mark != " ") {
        refuse("add_prefix_space after another pre-tokenizer");
      }
      stages_.spacing.prefix = Prefix::kAlways;
    }
    if (flag(stage, "use_regex", true)) add(Pattern{Family::kGpt2});
    stages_.byte_level = true;
  }

  void read_split(const Json& stage) {
    const Json& pattern = stage.at("pattern");
    const Behavior behavior = behavior_of(stage);
    const bool inverted = flag(stage, "invert");
    const Json& literal = member(pattern, "String");
    if (literal.is_string() && literal != " " && behavior == Behavior::kMergedWithNext &&
        !inverted) {
      return split_before(literal);
    }
    std::string expression = expression_of(pattern);
    // Known patterns leave nothing between their matches, so these all keep just the matches.
    if (const auto known = pattern_of_expression(expression);
        known &&
        (behavior == Behavior::kIsolated || (behavior == Behavior::kRemoved && inverted))) {
      return add(*known);
    }
    add(read_search(pattern), behavior, inverted);
    stages_.splitters.back().needs_spaces = literal == " " && !inverted;
    if (behavior != Behavior::kIsolated) return;
    for (size_t at = 0; (at = expression.find("\r\n", at)) != std::string::npos;) {
      expression.replace(at, 2, R"(\r\n)");
    }
    expressions_.push_back(std::move(expression));
  }

  // As in Falcon. These see the characters that stand for bytes, of which ASCII digits are their
  // own.
  void read_after_bytes(const std::string& type, const Json& stage) {
    const std::string expression = expression_of(member(stage, "pattern"));
    std::string_view rest = expression;
    while (rest.starts_with("[0-9]")) rest.remove_prefix(5);
    if (type == "Split" && !expression.empty() && rest.empty()) return read_split(stage);
    const bool each = flag(stage, "individual_digits");
    if (type != "Digits" || joins_numeric_bytes(each)) {
      refuse_stage("pre-tokenizer", type + " after ByteLevel");
    }
    add(Search("[0-9]", Syntax::kOniguruma), each ? Behavior::kIsolated : Behavior::kContiguous);
  }

  // Whether it matters that Digits would also cut at the bytes that look like fractions and powers.
  bool joins_numeric_bytes(bool each) const {
    if (!member(model_, "continuing_subword_prefix").is_null() ||
        !member(model_, "end_of_word_suffix").is_null()) {
      return true;
    }
    const auto is_numeric = [](char byte) {
      return std::string_view("\xB2\xB3\xB9\xBC\xBD\xBE").find(byte) != std::string_view::npos;
    };
    for (const auto& [token, id] : model_.at("vocab").get_ref<const Json::object_t&>()) {
      const std::string bytes = bytes_of_token(token).value_or("");
      const size_t count = std::ranges::count_if(bytes, is_numeric);
      if (count > 0 && bytes.size() > 1 && (each || count < bytes.size())) return true;
    }
    return false;
  }

  const Json& model_;
  Stages& stages_;
  std::string last_type_;
  /// Of the splits that isolate their matches.
  std::vector<std::string> expressions_;
};

}  // namespace

std::vector<const Json*> stages_in(const Json& stage, const char* members) {
  std::vector<const Json*> all;
  list_stages(stage, members, 0, all);
  return all;
}

void refuse_stage(std::string_view role, std::string_view type) {
  refuse(fmt::format("the {} {}", role, printable(type)));
}

Search read_search(const Json& pattern) {
  if (const Json& literal = member(pattern, "String"); !literal.is_null()) {
    return Search(literal.get<std::string>());
  }
  const Json& regex = pattern.at("Regex");
  const std::string syntax =
      regex.is_object() ? regex.at("syntax").get<std::string>() : "oniguruma";
  if (!is_one_of(syntax, {"oniguruma", "fancy_regex"})) refuse_stage("regex syntax", syntax);
  return {expression_of(pattern), syntax == "oniguruma" ? Syntax::kOniguruma : Syntax::kFancyRegex};
}

Stages read_stages(const Json& file) {
  Stages stages;
  read_normalizers(file, stages);
  PreTokenizerReader reader(file.at("model"), stages);
  if (const Json& stage = member(file, "piece_normalizer"); !stage.is_null()) {
    reader.read_piece_normalizer(stage.at("type"), stage);
  }
  for (const Json* stage : stages_in(member(file, "pre_tokenizer"), "pretokenizers")) {
    reader.read(stage->at("type"), *stage);
  }
  reader.find_cuts_of_known_expressions();
  stages.byte_level = stages.byte_level || flag(file.at("model"), "byte_level");
  return stages;
}

}  // namespace shardsmith::tokenizer
