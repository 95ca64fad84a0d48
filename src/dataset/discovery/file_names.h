#pragma once

// What a file's name says about its contents.

#include <string>
#include <string_view>

namespace shardsmith {

/// The extension that tells a file's format, such as "csv" for "a.CSV.gz".
std::string format_extension(std::string_view path);

/// Such as "a.csv" for "a.csv.gz".
std::string uncompressed_name(const std::string& name);

/// Arrow and Parquet.
bool is_shard_extension(std::string_view extension);
/// Those two, CSV and JSON Lines.
bool is_table_extension(std::string_view extension);
/// Plain text.
bool is_text_extension(std::string_view extension);
bool is_array_extension(std::string_view extension);
/// CGNS.
bool is_sample_extension(std::string_view extension);

/// Whether it is a table called metadata, which lists the files of its folder.
bool is_file_list(std::string_view path);

/// Whether it is something that a tool writes about the data beside it, such as
/// dataset_infos.json or Spark's _SUCCESS.
bool is_bookkeeping(std::string_view path);

/// Whether it is a README, a licence or the like.
bool is_description(std::string_view path);

}  // namespace shardsmith
