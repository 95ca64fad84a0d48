#pragma once

// Hive's partitions: folders such as year=2024, whose values belong to every row below them.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "columns/buffers.h"

namespace shardsmith {

struct PartitionValue {
  std::string key;
  std::optional<std::string> text;
};
using Partition = std::vector<PartitionValue>;

bool is_partition_folder(std::string_view name);

/// The values in the folders of a file's path, outermost first. A key's first value counts.
Partition partition_of(std::string_view path);

const PartitionValue* find_value(const Partition& partition, std::string_view key);

/// Adds a field for each new key. As in pyarrow, it is int32 while all of its values are such, and
/// otherwise a string.
void add_partition_fields(const Partition& partition, arrow::FieldVector& fields);

/// The field's value in each of the partitions, which is null where they lack it.
DataPtr partition_column(const arrow::Field& field, std::span<const Partition* const> partitions);

}  // namespace shardsmith
