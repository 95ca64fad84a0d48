#pragma once

#include <parquet/metadata.h>
#include <parquet/properties.h>

#include <memory>
#include <string_view>
#include <vector>

#include "columns/batch.h"

namespace shardsmith::pages {

using Builder = parquet::WriterProperties::Builder;

constexpr std::string_view kUnwritable =
    "these rows cannot be written as Parquet, though --format arrow takes any";

/// How Arrow's writer is to write these columns of a shard that starts with this batch.
Builder choose_properties(const arrow::RecordBatch& batch, const std::vector<int>& columns);

std::shared_ptr<parquet::ArrowWriterProperties> arrow_properties();

/// The footer that the rows would get.
std::shared_ptr<parquet::FileMetaData> try_writing(const arrow::RecordBatch& sample,
                                                   Builder builder);

}  // namespace shardsmith::pages
