#include "formats/parquet/int96.h"

#include <arrow/io/memory.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <cstring>

#include "base/heartbeat.h"
#include "columns/far_dates.h"
#include "columns/widen.h"
#include "formats/expansion.h"
#include "formats/parquet/column_chunk.h"

namespace shardsmith::pages {
namespace {

using Wide = __int128_t;

constexpr int64_t kDayNanoseconds = 86'400'000'000'000;
constexpr int64_t kJulianDayOf1970 = 2'440'588;

bool fits_int64(Wide value) { return value == static_cast<int64_t>(value); }

// Writers give either part a sign.
Wide nanoseconds_of(const parquet::Int96& value) {
  int64_t in_day = 0;
  std::memcpy(&in_day, value.value.data(), sizeof in_day);
  return (Wide{static_cast<int32_t>(value.value[2]) - kJulianDayOf1970} * kDayNanoseconds) + in_day;
}

bool has_far_date(const io::FileBytes& file, const parquet::ColumnChunkMetaData& chunk,
                  const parquet::ColumnDescriptor& leaf) {
  const auto [offset, length] = place_of(chunk, file.size());
  arrow::MemoryPool* const pool = pool_for_file_of(file.size());
  const auto reader = std::static_pointer_cast<parquet::Int96Reader>(parquet::ColumnReader::Make(
      &leaf,
      parquet::PageReader::Open(
          std::make_shared<arrow::io::BufferReader>(file.read(offset, length)), chunk.num_values(),
          chunk.compression(), parquet::ReaderProperties(pool), leaf),
      pool));
  constexpr int64_t kAtOnce = 4096;
  std::vector<parquet::Int96> values(kAtOnce);
  std::vector<int16_t> definitions(kAtOnce);
  std::vector<int16_t> repetitions(kAtOnce);
  int64_t count = 0;
  while (reader->ReadBatch(kAtOnce, definitions.data(), repetitions.data(), values.data(), &count) >
         0) {
    if (!std::ranges::all_of(std::span(values).first(count), fits_int64, nanoseconds_of))
      return true;
  }
  return false;
}

bool has_far_date(const io::FileBytes& file, const parquet::FileMetaData& metadata, int leaf) {
  for (int group = 0; group < metadata.num_row_groups(); ++group) {
    heartbeat();
    // Damage is reported when its rows are read, and need not keep the others from being read.
    try {
      const auto rows = metadata.RowGroup(group);
      if (has_far_date(file, *rows->ColumnChunk(leaf), *metadata.schema()->Column(leaf)))
        return true;
    } catch (const parquet::ParquetException&) {
      continue;
    } catch (const DataError&) {
      continue;
    }
  }
  return false;
}

TypePtr with_fields(const TypePtr& nested, const arrow::FieldVector& fields) {
  const TypePtr type = storage_of(unpacked(nested));
  switch (type->id()) {
    case arrow::Type::STRUCT:
      return arrow::struct_(fields);
    case arrow::Type::MAP:
      return unwrap(arrow::MapType::Make(fields[0]));
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(fields[0]);
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(fields[0], static_cast<int32_t>(list_size(*type)));
    default:
      return arrow::list(fields[0]);
  }
}

}  // namespace

bool fit_int96_leaves(parquet::arrow::SchemaField& field, const io::FileBytes& file,
                      const parquet::FileMetaData& metadata) {
  if (field.is_leaf()) {
    if (metadata.schema()->Column(field.column_index)->physical_type() != parquet::Type::INT96)
      return false;
    const TypePtr type = storage_of(unpacked(field.field->type()));
    if (type->id() != arrow::Type::TIMESTAMP || !has_far_date(file, metadata, field.column_index))
      return false;
    const std::string& zone = static_cast<const arrow::TimestampType&>(*type).timezone();
    field.field = with_far_dates(*field.field, zone);
    return true;
  }
  bool changed = false;
  arrow::FieldVector fields;
  for (parquet::arrow::SchemaField& child : field.children) {
    changed = fit_int96_leaves(child, file, metadata) || changed;
    fields.push_back(child.field);
  }
  if (!changed) return false;
  field.field = field.field->WithType(with_fields(field.field->type(), fields));
  return true;
}

int64_t int96_in(arrow::TimeUnit::type unit, const parquet::Int96& value) {
  const Wide nanoseconds = nanoseconds_of(value);
  const bool is_near = fits_int64(nanoseconds);
  if (unit == arrow::TimeUnit::NANO && is_near) return static_cast<int64_t>(nanoseconds);
  const Wide microseconds = (nanoseconds - (nanoseconds < 0 ? 999 : 0)) / 1000;
  if (is_near && microseconds * 1000 != nanoseconds) {
    throw DataError(
        "an INT96 column has both nanoseconds and dates outside 1677 to 2262, and no type holds "
        "both. Rewrite the file in microseconds, as DuckDB's COPY does.");
  }
  // Spark counts microseconds from the first Julian day in 64 bits. That wraps for its last dates,
  // and wrapping again gives them back.
  const bool is_sparks = fits_int64(microseconds + (kJulianDayOf1970 * (kDayNanoseconds / 1000)));
  if (unit != arrow::TimeUnit::MICRO || (!fits_int64(microseconds) && !is_sparks))
    throw DataError("an INT96 timestamp is damaged: its date is out of range");
  return static_cast<int64_t>(microseconds);
}

}  // namespace shardsmith::pages
