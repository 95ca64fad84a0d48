#pragma once

// Datasets as HTML, in which all of their text is escaped. Both functions are thread-safe.

#include <string>

#include "shardsmith/dataset.h"

namespace shardsmith {

/// Writes one self-contained page about a dataset, anything else that open() takes, or an array
/// file. It reads a bounded sample, and replaces `output` atomically. Throws as open() and take()
/// do, UsageError unless `output` ends in .html, and StorageError.
SHARDSMITH_API void write_report(const std::string& path, const std::string& output);

/// A table of the first and last rows, for a notebook. Throws as take() does.
SHARDSMITH_API std::string to_html(const Dataset& dataset);

}  // namespace shardsmith
