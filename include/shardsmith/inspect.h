#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shardsmith/export.h"
#include "shardsmith/runtime.h"
#include "shardsmith/tokenizer.h"

namespace arrow {
class Schema;
class Table;
}  // namespace arrow

namespace shardsmith {

struct SplitInfo {
  int64_t rows = 0;
  int64_t shards = 0;
  int64_t bytes = 0;
  /// If the dataset has a column of tokens.
  std::optional<int64_t> tokens;
};

struct NodeType {
  std::string label;
  /// Empty for a node without a value.
  std::string dtype;
  int64_t rank = 0;
  /// The first sample in which the path has this type.
  std::string first;
};

/// What all samples have at one path of their trees.
struct PathInfo {
  std::string path;
  /// More than one is a conflict.
  std::vector<NodeType> types;
  /// How many samples have it.
  int64_t samples = 0;
  /// For each split that has it, whether every step of every sample has one and the same value.
  std::map<std::string, bool> constant;

  struct Statistics {
    double minimum;
    double maximum;
    double mean;
    double deviation;
  };
  /// Of the finite numbers of every step of all splits together.
  std::optional<Statistics> statistics;
  int64_t non_finite = 0;

  struct SplitStatistics {
    /// Of the finite numbers.
    int64_t count = 0;
    int64_t non_finite = 0;
    std::optional<Statistics> statistics;
  };
  /// For each split that has numbers here. Earlier releases did not keep the splits apart, so one
  /// that they packed rows into is missing, unless no other split had the path.
  std::map<std::string, SplitStatistics> splits;
  bool has_unknown_splits = false;
};

/// The schema of a column of samples.
struct TreeInfo {
  int64_t steps = 0;
  /// Of the arrays of every step, and of those that are stored.
  int64_t array_bytes = 0;
  int64_t stored_bytes = 0;
  /// How many samples have several steps that could not be told apart.
  int64_t kept_whole = 0;
  /// Each comes before its children.
  std::vector<PathInfo> paths;
};

/// How far a pack has come that was planned, and is not yet committed.
struct PlanStatus {
  int64_t tasks = 0;
  std::vector<int64_t> left;
};

/// What a dataset's manifest says of it. For other files, which have none, `format_version` is zero
/// and `recipe` and `dataset_hash` are empty.
struct SHARDSMITH_API DatasetInfo {
  std::string path;
  int format_version = 0;
  std::string format;
  std::string recipe;
  std::string dataset_hash;
  std::shared_ptr<arrow::Schema> schema;
  SplitInfo total;
  std::map<std::string, SplitInfo> splits;
  int64_t rejected = 0;
  /// Whether a later pack has begun and not finished.
  bool unfinished_pack = false;
  /// Remarks on files that are slow to read at random.
  std::vector<std::string> slow;
  /// What made the column of tokens, if there is one.
  std::optional<TokenizerInfo> tokenizer;
  /// The files that rows refer to, which the counts above leave out.
  int64_t blobs = 0;
  int64_t blob_bytes = 0;
  std::optional<TreeInfo> trees;
  /// Before the first commit there is only this, the path and an empty schema.
  std::optional<PlanStatus> plan;
  /// The configs in the card of other people's files, and the one that is described.
  std::vector<std::string> configs;
  std::string config;
  /// Such as that some files are in no split.
  std::vector<std::string> warnings;
  /// Zero for other people's files.
  int64_t revision = 0;
  /// Those of the schema that lie in side files.
  std::vector<std::string> added_columns;

  std::string to_text() const;
  std::string to_json() const;
};

/// Takes what open() takes, and throws as it does.
SHARDSMITH_API DatasetInfo info(const std::string& path);
SHARDSMITH_API DatasetInfo info(std::span<const std::string> paths);
/// Without a config, it describes the card's default, or else the first.
SHARDSMITH_API DatasetInfo info(std::span<const std::string> paths,
                                const std::optional<std::string>& config);

struct Damage {
  /// Relative to the dataset.
  std::string file;
  std::string problem;
};

struct SHARDSMITH_API VerifyReport {
  int64_t shards = 0;
  int64_t bytes = 0;
  std::vector<Damage> damage;
  int64_t blobs = 0;

  bool ok() const { return damage.empty(); }
  std::string to_text() const;
  std::string to_json() const;
};

struct VerifyOptions {
  int threads = 0;
  bool quiet = false;
  ProgressCallback on_progress;
};

/// Reads every shard and blob, and compares it with the manifest. A damaged, missing or unreadable
/// one is reported, not thrown. Throws NotFoundError or DataError if there is no sound manifest.
SHARDSMITH_API VerifyReport verify(const std::string& path, const VerifyOptions& options = {});

/// One JSON object and a newline for each row, with binary values in base64.
SHARDSMITH_API std::string to_json_lines(const arrow::Table& rows);

/// The rows for a person to read, numbered from `first_row`. Long values are cut short, and control
/// characters are escaped.
SHARDSMITH_API std::string to_text(const arrow::Table& rows, int64_t first_row = 0);

using RowRewriter = std::function<std::shared_ptr<arrow::Table>(const arrow::Table&)>;

/// A function for rows of this schema that puts text in place of their token ids. After a
/// `loss_mask` it adds `trained_text`, a list of the stretches that the mask keeps. to_text shows
/// both whole. Throws DataError if no column holds this tokenizer's ids, and warns of a column
/// for which that cannot be told. The function throws as Tokenizer::decode does.
SHARDSMITH_API RowRewriter token_decoder(const arrow::Schema& schema, const Tokenizer& tokenizer,
                                         const std::function<void(const std::string&)>& on_warning);

}  // namespace shardsmith
