#pragma once

// The table that an edit is given, and how its rows are matched with the dataset's.

#include "edit/edit.h"

namespace shardsmith {

/// For rows that come from no text file. Throws UsageError if an option says how to read one.
void refuse_text_options(const EditOptions& options);

/// A file's columns get the types that the dataset has for them.
Dataset read_given_table(Edit& edit, const EditTable& table, const EditOptions& options);

/// Those of the table's columns that are wanted and are no key. Throws UsageError if none is.
Dataset value_columns(const Dataset& table, const EditOptions& options);

enum class Repeats : bool { kRefused, kAllowed };

/// For each of the draft's rows, the table's row with the same key, or -1. It warns of keys that
/// the dataset lacks.
std::vector<int64_t> match_rows(Edit& edit, const Dataset& table,
                                const std::vector<std::string>& on, Repeats repeats);

/// The rows that have a partner.
std::vector<int64_t> matched_rows(std::span<const int64_t> partners);

/// Gives a batch the values of its partners. The first of `partners` is that of its first row.
BatchPtr with_partners(const BatchPtr& batch, std::span<const int64_t> partners,
                       const Dataset& values);

}  // namespace shardsmith
