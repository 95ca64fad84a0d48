#include "columns/tokens.h"

#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include <array>
#include <utility>

#include "base/units.h"
#include "columns/integer_lists.h"

namespace shardsmith {
namespace {

constexpr std::string_view kPrefix = "shardsmith.tokenizer.";
constexpr std::array<std::pair<const char*, std::string TokenizerInfo::*>, 3> kTexts = {
    {{"kind", &TokenizerInfo::kind},
     {"hash", &TokenizerInfo::hash},
     {"pattern", &TokenizerInfo::pattern}}};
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

int64_t count_tokens(const arrow::ArrayData& lists, int64_t start, int64_t length) {
  int64_t tokens = 0;
  for (int64_t row = start; row < start + length; ++row) {
    if (is_valid(lists, row)) tokens += elements_at(lists, row).length;
  }
  return tokens;
}

}  // namespace shardsmith
