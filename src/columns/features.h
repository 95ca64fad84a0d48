#pragma once

// What a schema's metadata says of its columns: Hugging Face's features, such as the names of a
// ClassLabel, and the index of a pandas frame.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "columns/batch.h"

namespace shardsmith {

/// `merged`, which holds the columns of both schemas, with the features of both. Throws
/// TypeConflict if a number would stand for two labels.
SchemaPtr with_merged_features(const SchemaPtr& merged, const arrow::Schema& earlier,
                               const arrow::Schema& later);

/// `made` with the metadata of the schema that its rows were made from. A feature follows its
/// column to `input_<name>`, and is dropped if that column is gone or has another type.
SchemaPtr with_metadata_of(const SchemaPtr& made, const arrow::Schema& source);

/// Gives columns without a feature theirs from `metadata`, where it suits their type.
SchemaPtr with_default_features(const SchemaPtr& schema, std::string_view metadata);

/// `schema` with the features that `other` has for these columns, or none, in place of its own.
SchemaPtr with_features_from(const SchemaPtr& schema, const arrow::Schema& other,
                             const std::vector<std::string>& columns);

/// `schema` with these names for its columns, whose features follow them.
SchemaPtr with_column_names(const SchemaPtr& schema, const std::vector<std::string>& names);

/// The names of each column that is a ClassLabel, or a list of those.
std::map<std::string, std::vector<std::string>> class_names_in(const arrow::Schema& schema);

/// A frame's index that has a name, and that pandas keeps as a range rather than as a column.
struct FrameIndex {
  std::string name;
  int64_t start;
  int64_t step;
  int64_t rows;

  int64_t at(int64_t row) const { return start + (row * step); }
  DataPtr column(int64_t first, int64_t length) const;
};

/// It holds only for a table of exactly its `rows`: a part of one keeps the whole's metadata.
std::optional<FrameIndex> frame_index(const arrow::Schema& schema);

}  // namespace shardsmith
