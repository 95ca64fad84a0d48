#pragma once

// The manifest, as docs/format.md describes it.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "columns/tokens.h"

namespace shardsmith {

constexpr int kNewestFormatVersion = 2;

/// Holds one group of added columns for the rows of one shard.
struct SideFile {
  /// Relative to the dataset.
  std::string path;
  int64_t bytes = 0;
  std::string checksum;
  /// How many rows have a value in any of its columns.
  int64_t filled = 0;
};

struct ShardEntry {
  /// Relative to the dataset.
  std::string path;
  std::string split;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::string checksum;
  /// If the dataset has a column of tokens.
  std::optional<int64_t> tokens;
  /// One for each of the manifest's `added`.
  std::vector<SideFile> sides;
};

/// Columns that were added together, and lie in side files.
struct ColumnGroup {
  /// Names its folder and its config in the card.
  int64_t number = 0;
  SchemaPtr schema;
  std::string schema_text;
};

/// A file that rows refer to.
struct BlobEntry {
  /// Relative to the dataset.
  std::string path;
  int64_t bytes = 0;
  std::string checksum;
};

/// Consecutive records of an input, counted from zero.
struct Span {
  int64_t first = 0;
  int64_t records = 0;
  std::string digest;
};

struct InputEntry {
  std::string name;
  /// The digest of its first record, by which a file that has moved is recognised.
  std::string head;
  /// The split that takes all of its rows, or empty.
  std::string split;
  /// What has been consumed, in order of `first`.
  std::vector<Span> spans;
  /// Only during an append, if `spans` has gaps: what to record once those are filled.
  std::vector<Span> whole;
};

/// What a revision did.
struct Change {
  std::string action;
  /// How many it added, changed or deleted.
  int64_t rows = 0;
  std::vector<std::string> columns;
  /// The revision that it brought back, if any.
  int64_t restored = 0;
};

/// What is left to do after the commit point. Only numbered manifests have it.
struct Cleanup {
  /// From each new file's path to its staged name in the commit's work folder.
  std::map<std::string, std::string> staged;
  /// The files to delete.
  std::vector<std::string> superseded;
  bool overwrote = false;
  /// From path to checksum: the files to put aside for earlier revisions, and those to bring back.
  std::map<std::string, std::string> retired;
  std::map<std::string, std::string> restored;
};

struct Manifest {
  int64_t revision = 1;
  std::string format;
  std::string recipe;
  /// As a JSON object, which the pack layer reads.
  std::string options;
  /// The schema as it is stored and hashed, and what it decodes to.
  std::string schema_text;
  SchemaPtr schema;
  std::vector<ShardEntry> shards;
  std::vector<ColumnGroup> added;
  /// Columns that were added, and have since been moved into the shards.
  std::vector<std::string> folded;
  /// Hashes that tell the files of deleted rows, in ascending order. Only packs use them.
  std::vector<std::string> deleted;
  /// In order of path.
  std::vector<BlobEntry> blobs;
  /// The JSON of the samples' TreeSchema, if the rows have any.
  std::string trees;
  std::string dataset_hash;
  std::vector<InputEntry> inputs;
  int64_t rejected = 0;
  /// Of rejects.jsonl; empty if there is none, or if it was not recorded.
  std::string rejects_checksum;
  /// For each split that ever had shards, the lowest number above all that were used.
  std::map<std::string, int64_t> next_numbers;
  Cleanup cleanup;
  /// Only numbered manifests have it, and those of the first release do not.
  Change change;

  int format_version() const { return added.empty() ? 1 : 2; }
  int64_t rows() const;
};

/// The shards' columns, and then the added ones.
SchemaPtr whole_schema(const Manifest& manifest);

/// Its shards, side files and blobs.
std::vector<BlobEntry> files_of(const Manifest& manifest);

/// Of the column of tokens, if there is one.
std::optional<TokenizerInfo> tokenizer_of(const Manifest& manifest);

std::string compute_dataset_hash(const Manifest& manifest);

enum class WithCleanup : bool { kNo, kYes };
std::string to_json(const Manifest& manifest, WithCleanup with_cleanup);

/// Throws DataError, naming `path`, for one that is damaged, too new, or points outside its folder.
Manifest parse_manifest(std::string_view json, const std::string& path);

/// Whether a manifest that parses has the values that it was written with, as far as it can tell.
bool has_its_checksum(std::string_view json);

/// The splits that have rows: train, validation and test, then the others by name.
std::vector<std::string> split_names(const std::vector<ShardEntry>& shards);

bool is_split_name(std::string_view name);

}  // namespace shardsmith
