#pragma once

#include <cstdint>
#include <string>

#include "columns/buffers.h"
#include "shardsmith/detail/pack_options.h"

namespace shardsmith {

class Kind;

/// A pack's options, with what its caller left out taken from its dataset or its kind.
struct Settings {
  const Kind* kind = nullptr;
  PackOptions options;
  /// Those that decide the dataset's bytes, as the manifest has them: a JSON object.
  std::string recorded;

  // What every kind uses, in plain form. An empty text is unset.
  std::string format;
  int64_t shard_rows = 0;
  int64_t shard_size = 0;
  std::string split;
  double validation = 0;
  double test = 0;
  std::string id_column;
  std::string encoding;
  std::string delimiter;
  /// The first of `options.image_columns`, without any question mark.
  std::string image_column;

  /// The type that `column_type` gives this column, whatever its letter case; else null.
  TypePtr declared_type(std::string_view column) const;
};

/// `given`, with each recorded option that it leaves out taken from `base`. Throws UsageError for
/// one that is wrong.
Settings make_settings(const Kind& kind, const PackOptions& given, const PackOptions& base);

/// What the options of an append start from, given the recorded ones. Throws DataError.
PackOptions recorded_options(const std::string& recorded);

/// The flags of at least that scope in which recorded options differ, such as "--shard-rows,
/// --test".
std::string differing_flags(const std::string& first, const std::string& second,
                            PackOption::Scope scope = PackOption::kRecorded);

/// The options that the workers of a planned pack need, as MessagePack, and back again.
std::string pack_for_workers(const PackOptions& options);
/// Throws UsageError if they had a tokenizer that is no file, and none is given.
PackOptions unpack_for_workers(const std::string& bytes, const std::optional<Tokenizer>& tokenizer);

/// The advice that ends a message about a column's type.
std::string column_type_advice(std::string_view column);

}  // namespace shardsmith
