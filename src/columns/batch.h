#pragma once

// Operations on whole record batches.

#include <arrow/record_batch.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "columns/buffers.h"

namespace shardsmith {

using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;

struct BatchSlice {
  BatchPtr batch;
  int64_t start;
  int64_t length;
};

/// A compact copy of slices of batches that have the given schema.
BatchPtr concatenate(const SchemaPtr& schema, std::span<const BatchSlice> slices);

/// A compact copy of the given rows.
BatchPtr take_rows(const arrow::RecordBatch& batch, std::span<const int64_t> rows);

/// At least the bits that the rows fill in an Arrow file, with dictionaries and views unpacked. The
/// weights of two ranges add up to that of their union, so cuts do not depend on batching.
int64_t weigh(const arrow::RecordBatch& batch, int64_t start, int64_t length);

/// How many rows from `start`, at most `length`, weigh no more than `bits` together.
int64_t rows_within(const arrow::RecordBatch& batch, int64_t start, int64_t length, int64_t bits);

/// A hash of each row's names and values, which does not depend on the rows around it. A null and
/// an absent column hash alike.
std::vector<uint64_t> hash_rows(const arrow::RecordBatch& batch);

/// The column with exactly this name, else the only one whose name differs just in case or in
/// separators.
std::optional<size_t> find_name(const std::vector<std::string>& names, std::string_view name);

/// What one of `names` is called beside the columns that are added to it.
std::string kept_name(const std::string& name, const std::vector<std::string>& names,
                      const std::function<bool(std::string_view)>& is_added);

}  // namespace shardsmith
