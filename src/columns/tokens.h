#pragma once

// A column of token ids carries, in its field's metadata, the tokenizer that made it. So it goes
// wherever the column goes: into each shard, a selection of columns, or a dataset packed from it.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "columns/batch.h"
#include "shardsmith/tokenizer.h"

namespace shardsmith {

FieldPtr token_field(std::string name, TypePtr type, const TokenizerInfo& tokenizer);

/// Nothing, unless the field is a list of integers that a tokenizer made.
std::optional<TokenizerInfo> tokenizer_of(const arrow::Field& field);

/// The column `tokens` if a tokenizer made it, else the first that one made, else -1.
int find_token_column(const arrow::Schema& schema);

/// That column, else the list of integers called `tokens`, else `input_ids`, else -1. A loader
/// makes its windows from this one, and a pack records how many ids each shard has in it.
int find_id_column(const arrow::Schema& schema);

/// Whether a dataset's recorded counts are surely those of this column, whatever columns its
/// earlier shards lacked.
bool is_counted_column(const arrow::Schema& schema, int column);

/// The hash of its file, and the pattern of a rank file.
std::string identity_of(const TokenizerInfo& tokenizer);

/// Signatures decide. Where one is missing, a hash must be shared.
bool are_same_tokenizer(const TokenizerInfo& first, const TokenizerInfo& second);

/// A sentence for a message about two that are not the same.
std::string_view tokenizer_difference(const TokenizerInfo& first, const TokenizerInfo& second);

/// For a column with the ids of both, which are the same. It is `first` as far as that stays true,
/// and has every hash of either.
TokenizerInfo merged_tokenizer(TokenizerInfo first, const TokenizerInfo& second);

/// How many ids some rows of a list column hold.
int64_t count_tokens(const arrow::ArrayData& lists, int64_t start, int64_t length);

}  // namespace shardsmith
