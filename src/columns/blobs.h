#pragma once

// A value too large for a row lies in a blob: a file of the dataset, named by its checksum. The row
// holds that file's path, in a column of strings or of samples whose field says so.

#include <string>
#include <string_view>

#include "columns/buffers.h"

namespace shardsmith {

FieldPtr array_field(std::string name);

const TypePtr& sample_type();
FieldPtr sample_field(std::string name);
/// The first column of samples, or -1.
int find_sample_column(const arrow::Schema& schema);
/// Which of that type's fields lists a sample's blobs.
constexpr int kSampleFilesField = 3;

bool refers_to_blobs(const arrow::Field& field);
/// Whether any column does.
bool names_blobs(const arrow::Schema& schema);

/// Relative to the dataset. An array is a "b2nd" file, and samples' arrays lie in "arrow" files.
std::string blob_path(std::string_view checksum, std::string_view extension = "b2nd");
/// Empty unless the path is one that blob_path gives.
std::string checksum_of_blob(std::string_view path);

}  // namespace shardsmith
