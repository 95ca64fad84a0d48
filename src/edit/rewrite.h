#pragma once

// Writing one shard or side file anew. All of it is thread-safe.

#include <functional>
#include <span>

#include "edit/edit.h"
#include "pack/part_writer.h"

namespace shardsmith {

/// A shard's rows lie in parts: the shard itself is part 0, and its side files follow.
const SchemaPtr& schema_of_part(const Manifest& manifest, size_t part);
/// The part that has the column, if any.
std::optional<size_t> part_with(const Manifest& manifest, const std::string& column);

/// Is given rows and the first one's number, and returns what is to be written for them.
using BatchEdit = std::function<BatchPtr(int64_t, const BatchPtr&)>;

/// Stages what `edit` makes of a part, and puts that in `entry`, unless it has the same bytes. Any
/// rows that it gives are compact.
void rewrite_part(const Draft& draft, size_t shard, size_t part, const BatchEdit& edit,
                  ShardEntry& entry);

/// Without the rows at these positions, which ascend and count from `first`.
BatchPtr without_rows(const BatchPtr& batch, std::span<const int64_t> rows, int64_t first);

/// In the rows at these ascending positions, the columns that `values` has get its rows in turn.
/// Throws DataError for a value that its column cannot hold.
BatchPtr with_values(const BatchPtr& batch, std::span<const int64_t> rows,
                     const arrow::Table& values);

/// All its rows, as one batch.
BatchPtr as_batch(const std::shared_ptr<arrow::Table>& table);

}  // namespace shardsmith
