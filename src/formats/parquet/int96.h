#pragma once

// INT96 timestamps, as Spark, Hive and Impala write them: nanoseconds within a day, and that day's
// Julian number. Arrow's nanoseconds reach only from 1677 to 2262.

#include <cstdint>

#include "columns/batch.h"
#include "io/file_bytes.h"

namespace parquet {
class FileMetaData;
struct Int96;
namespace arrow {
struct SchemaField;
}
}  // namespace parquet

namespace shardsmith::pages {

/// Gives microseconds to each INT96 leaf of the field that has a date beyond those years, and
/// returns whether any has. No footer tells, so this reads the leaves' values.
bool fit_int96_leaves(parquet::arrow::SchemaField& field, const io::FileBytes& file,
                      const parquet::FileMetaData& metadata);

/// Throws DataError for a date that is out of the unit's range, or has nanoseconds that it would
/// lose. Beyond those years no type holds nanoseconds, and they are dropped.
int64_t int96_in(arrow::TimeUnit::type unit, const parquet::Int96& value);

}  // namespace shardsmith::pages
