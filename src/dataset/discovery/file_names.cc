#include "dataset/discovery/file_names.h"

#include "array/containers.h"
#include "base/text.h"
#include "io/folder.h"

namespace shardsmith {

std::string format_extension(std::string_view path) {
  std::string extension = extension_of(path);
  if (!is_one_of(extension, {"gz", "gzip", "zst", "zstd"})) return extension;
  return extension_of(path.substr(0, path.size() - extension.size() - 1));
}

std::string uncompressed_name(const std::string& name) {
  return format_extension(name) == extension_of(name) ? name : name.substr(0, name.rfind('.'));
}

bool is_shard_extension(std::string_view extension) {
  return is_one_of(extension,
                   {"parquet", "parq", "pq", "arrow", "arrows", "feather", "ipc", "stream"});
}

bool is_table_extension(std::string_view extension) {
  return is_one_of(extension, {"csv", "tsv", "jsonl", "ndjson"}) || is_shard_extension(extension);
}

bool is_text_extension(std::string_view extension) {
  return is_one_of(extension, {"txt", "text", "md", "markdown", "rst"});
}

bool is_array_extension(std::string_view extension) { return is_container_extension(extension); }

bool is_sample_extension(std::string_view extension) {
  return is_one_of(extension, {"cgns", "adf", "hdf", "hdf5", "h5"});
}

bool is_file_list(std::string_view path) {
  return ascii_lower(io::name_of(path)).starts_with("metadata.") &&
         is_table_extension(format_extension(path));
}

bool is_bookkeeping(std::string_view path) {
  const std::string name = ascii_lower(io::name_of(path));
  return is_one_of(name,
                   {"config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json",
                    "dataset-metadata.json", "datapackage.json", "croissant.json", "_success",
                    "_metadata", "_common_metadata", "thumbs.db", "desktop.ini"}) ||
         name.starts_with("_started_") || name.starts_with("_committed_");
}

bool is_description(std::string_view path) {
  const std::string name = ascii_lower(io::name_of(path));
  return is_one_of(name.substr(0, name.find('.')), {"readme", "license", "licence"}) &&
         (name.find('.') == std::string::npos || is_text_extension(extension_of(name)));
}

}  // namespace shardsmith
