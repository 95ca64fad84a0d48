#include "columns/tokens.h"

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "base/units.h"
#include "columns/integer_lists.h"

namespace shardsmith {
namespace {

constexpr std::string_view kPrefix = "shardsmith.tokenizer.";
constexpr std::array<std::pair<const char*, std::string TokenizerInfo::*>, 4> kTexts = {
    {{"kind", &TokenizerInfo::kind},
     {"hash", &TokenizerInfo::hash},
     {"pattern", &TokenizerInfo::pattern},
     {"signature", &TokenizerInfo::signature}}};
constexpr std::array<std::pair<const char*, std::optional<uint32_t> TokenizerInfo::*>, 4> kIds = {
    {{"bos_id", &TokenizerInfo::bos_id},
     {"eos_id", &TokenizerInfo::eos_id},
     {"pad_id", &TokenizerInfo::pad_id},
     {"unk_id", &TokenizerInfo::unk_id}}};

std::string key_of(const char* name) { return std::string(kPrefix) + name; }

int id_column_named(const arrow::Schema& schema, const char* name) {
  const int column = schema.GetFieldIndex(name);
  return column >= 0 && is_integer_list(*schema.field(column)->type()) ? column : -1;
}

bool is_known_as(const TokenizerInfo& tokenizer, const std::string& identity) {
  return identity_of(tokenizer) == identity ||
         std::ranges::count(tokenizer.other_hashes, identity) > 0;
}

}  // namespace

FieldPtr token_field(std::string name, TypePtr type, const TokenizerInfo& tokenizer) {
  const auto metadata = std::make_shared<arrow::KeyValueMetadata>();
  for (const auto& [key, text] : kTexts) {
    if (!(tokenizer.*text).empty()) metadata->Append(key_of(key), tokenizer.*text);
  }
  metadata->Append(key_of("vocab_size"), std::to_string(tokenizer.vocab_size));
  for (const auto& [key, member] : kIds) {
    if (const auto id = tokenizer.*member) metadata->Append(key_of(key), std::to_string(*id));
  }
  if (!tokenizer.other_hashes.empty()) {
    metadata->Append(key_of("other_hashes"),
                     fmt::to_string(fmt::join(tokenizer.other_hashes, ",")));
  }
  return arrow::field(std::move(name), std::move(type), metadata);
}

std::optional<TokenizerInfo> tokenizer_of(const arrow::Field& field) {
  if (!field.HasMetadata() || !is_integer_list(*field.type())) return std::nullopt;
  const auto value = [&](const char* key) {
    return field.metadata()->Get(key_of(key)).ValueOr("");
  };
  TokenizerInfo tokenizer{.vocab_size = parse_number<int64_t>(value("vocab_size")).value_or(0)};
  for (const auto& [key, text] : kTexts) tokenizer.*text = value(key);
  for (const auto& [key, id] : kIds) tokenizer.*id = parse_number<uint32_t>(value(key));
  const std::string others = value("other_hashes");
  for (const auto other : std::views::split(others, ',')) {
    tokenizer.other_hashes.emplace_back(other.begin(), other.end());
  }
  if (tokenizer.hash.empty()) return std::nullopt;
  return tokenizer;
}

int find_token_column(const arrow::Schema& schema) {
  int found = -1;
  for (int i = 0; i < schema.num_fields(); ++i) {
    if ((found < 0 || schema.field(i)->name() == "tokens") && tokenizer_of(*schema.field(i))) {
      found = i;
    }
  }
  return found;
}

int find_id_column(const arrow::Schema& schema) {
  int column = find_token_column(schema);
  if (column < 0) column = id_column_named(schema, "tokens");
  return column < 0 ? id_column_named(schema, "input_ids") : column;
}

bool is_counted_column(const arrow::Schema& schema, int column) {
  return column == find_id_column(schema) &&
         (find_token_column(schema) >= 0 || id_column_named(schema, "tokens") < 0 ||
          id_column_named(schema, "input_ids") < 0);
}

std::string identity_of(const TokenizerInfo& tokenizer) {
  return tokenizer.pattern.empty() ? tokenizer.hash : tokenizer.hash + " " + tokenizer.pattern;
}

bool are_same_tokenizer(const TokenizerInfo& first, const TokenizerInfo& second) {
  if (!first.signature.empty() && !second.signature.empty()) {
    return first.signature == second.signature;
  }
  return is_known_as(first, identity_of(second)) || is_known_as(second, identity_of(first));
}

std::string_view tokenizer_difference(const TokenizerInfo& first, const TokenizerInfo& second) {
  if (first.signature.empty() || second.signature.empty()) {
    return "Their ids may not mean the same: one is known only by a hash, so only that very file "
           "or object counts as the same tokenizer.";
  }
  return identity_of(first) == identity_of(second) && first.kind != "external"
             ? "Their ids do not mean the same: the file is the same, but not its folder's added "
               "tokens."
             : "Their ids do not mean the same.";
}

TokenizerInfo merged_tokenizer(TokenizerInfo first, const TokenizerInfo& second) {
  if (first.signature.empty()) first.signature = second.signature;
  std::vector<std::string> identities = second.other_hashes;
  identities.push_back(identity_of(second));
  for (const std::string& identity : identities) {
    if (!is_known_as(first, identity)) first.other_hashes.push_back(identity);
  }
  const auto [least, most] = std::minmax({first.vocab_size, second.vocab_size});
  first.vocab_size = least == 0 ? 0 : most;
  for (const auto& [key, id] : kIds) {
    if (second.*id && first.*id != second.*id) (first.*id).reset();
  }
  return first;
}

int64_t count_tokens(const arrow::ArrayData& lists, int64_t start, int64_t length) {
  int64_t tokens = 0;
  for (int64_t row = start; row < start + length; ++row) {
    if (is_valid(lists, row)) tokens += elements_at(lists, row).length;
  }
  return tokens;
}

}  // namespace shardsmith
