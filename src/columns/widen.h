#pragma once

// Finding the one schema that holds rows of several.

#include <string>
#include <vector>

#include "columns/tokens.h"

namespace shardsmith {

/// No type holds both of two others.
class TypeConflict : public DataError {
 public:
  TypeConflict(const arrow::DataType& earlier_type, const arrow::DataType& later_type);
  /// Or the same values mean different things, which `explanation` goes on to say.
  TypeConflict(std::vector<std::string> place, std::string earlier_meaning,
               std::string later_meaning, std::string explanation);

  std::string dotted_path() const;

  /// The column, and then the fields within it, down to where the types part.
  std::vector<std::string> path;
  std::string earlier;
  std::string later;
  /// Empty for a conflict of types.
  std::string remark;
};

/// The narrowest schema that holds the rows of both: the first's columns, then the second's new
/// ones. Metadata is kept where the two agree, and features are merged. Some widenings hold only
/// for some values (integers beside floats, signed beside uint64, a finer time unit); conform()
/// checks those.
SchemaPtr widen(const SchemaPtr& earlier, const SchemaPtr& later);

/// The schema with dictionaries, run-end encoding and views replaced by their plain equivalents.
SchemaPtr unpacked(const SchemaPtr& schema);

TypePtr unpacked(const TypePtr& type);

/// Equal in every respect, names of list elements and metadata included.
bool identical(const arrow::Schema& first, const arrow::Schema& second);

}  // namespace shardsmith
