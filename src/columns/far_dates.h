#pragma once

// Nanoseconds reach only from 1677 to 2262. A field that is known to have dates beyond those years
// is marked, so that it stays in microseconds beside one of nanoseconds.

#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <string>

#include "columns/batch.h"

namespace shardsmith {

constexpr const char* kFarDatesKey = "shardsmith:far_dates";

inline bool has_far_dates(const arrow::Field& field) {
  return field.metadata() && field.metadata()->Contains(kFarDatesKey);
}

inline FieldPtr with_far_dates(const arrow::Field& field, const std::string& zone) {
  return field.WithType(arrow::timestamp(arrow::TimeUnit::MICRO, zone))
      ->WithMergedMetadata(arrow::key_value_metadata({kFarDatesKey}, {"true"}));
}

}  // namespace shardsmith
