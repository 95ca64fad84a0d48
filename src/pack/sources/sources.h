#pragma once

// The sources that open_source chooses between.

#include "formats/batch_scan.h"
#include "io/reader.h"
#include "pack/sources/source.h"

namespace shardsmith {

std::unique_ptr<Source> csv_source(io::Reader text, const InputFile& input,
                                   const SourceContext& context);
void survey_csv(io::Reader text, const InputFile& input, SourceContext& context);
std::unique_ptr<Source> json_source(io::Reader text, const InputFile& input,
                                    const SourceContext& context);
std::unique_ptr<Source> tar_source(io::Reader bytes, const InputFile& input,
                                   const SourceContext& context);
/// `count_rows` gives the rows of the whole file, or a negative number if that is not known.
std::unique_ptr<Source> scan_source(BatchScan scan, const InputFile& input,
                                    std::function<int64_t()> count_rows);
std::unique_ptr<Source> program_source(const InputFile& input);
/// Of a shard that has side files.
std::unique_ptr<Source> aligned_source(const InputFile& input);

/// Whether text starts as JSON does, or as no text does.
bool starts_json(std::string_view head);
bool starts_binary(std::string_view head);

/// Reading all of each file twice would double the time, so its size and its two ends stand for it.
void add_to_digest(const std::string& path, Hasher& digest, int64_t end_bytes = 1 << 20);

inline double fraction_of(const InputFile& input, int64_t position) {
  return input.bytes > 0 ? static_cast<double>(position) / static_cast<double>(input.bytes) : -1;
}

/// Wraps rows that a source has made of whole files.
inline Chunk ready_chunk(Rows rows, int64_t bytes) {
  rows.names_own_files = true;
  const int64_t records = std::ssize(rows.lines) + std::ssize(rows.rejects);
  return {records, bytes, [rows = std::move(rows)]() mutable { return std::move(rows); }};
}

}  // namespace shardsmith
