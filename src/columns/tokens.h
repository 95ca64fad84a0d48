#pragma once

// A column of token ids carries, in its field's metadata, the tokenizer that made it. So it goes
// wherever the column goes: into each shard, a selection of columns, or a dataset packed from it.

#include <cstdint>
#include <optional>
#include <string>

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

/// What two tokenizers must share for their ids to mean the same.
std::string identity_of(const TokenizerInfo& tokenizer);

/// How many ids some rows of a list column hold.
int64_t count_tokens(const arrow::ArrayData& lists, int64_t start, int64_t length);

}  // namespace shardsmith
