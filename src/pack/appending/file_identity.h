#pragma once

// Telling by content whether a file that becomes a row is the one that a dataset's row was made of.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/hash.h"
#include "pack/sources/source.h"

namespace shardsmith {

struct FileIdentity {
  /// Its path within the folder that it was found in, as the row has it.
  std::string name;
  /// Unset for a file that cannot become a row.
  std::optional<Digest> key;
  /// If set, the key covers only some of the content, and this hashes the rest, or all.
  std::function<Digest()> whole;
};

/// Whether each of the input's records is a file, an array or a sample of its own.
bool is_file_set(const InputFile& input, const Settings& settings);

/// Of one of the rows that such an input's source gave.
FileIdentity identity_of_file(const Rows& rows, int64_t row, const InputFile& input,
                              const Settings& settings);

/// Whether the file at a path has the content of that key. A folder of steps is taken to.
bool has_key(const std::string& path, const Digest& key, const SourceContext& context);

/// Those of a dataset's columns that identity_of_row needs; none if no row can be of such a file.
std::vector<std::string> identity_columns(const arrow::Schema& schema, const Settings& settings);
FileIdentity identity_of_row(const arrow::RecordBatch& batch, int64_t row,
                             const Settings& settings);

}  // namespace shardsmith
