#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shardsmith/array.h"
#include "shardsmith/export.h"
#include "shardsmith/inspect.h"
#include "shardsmith/runtime.h"
#include "shardsmith/sample.h"
#include "shardsmith/tokenizer.h"

namespace arrow {
class RecordBatch;
class RecordBatchReader;
class Table;
}  // namespace arrow

namespace shardsmith {

/// Rows that a program hands to a pack. A null `rows` ends the input.
struct InputBatch {
  std::shared_ptr<arrow::RecordBatch> rows;
  /// Reasons for rejecting rows, by position in `rows`. The values there are ignored.
  std::map<int64_t, std::string> rejects;
};

/// Returns the next rows, at most `max_rows` of them. Batches may differ in schema, and must stay
/// unchanged once returned. It is called only on the thread that started the pack.
using BatchProducer = std::function<InputBatch(int64_t max_rows)>;

/// Something to pack. Every constructor is implicit, so `{"a.csv", table}` is a list of inputs.
struct SHARDSMITH_API Input {
  /// A file, a folder, a glob, or "-" for standard input.
  Input(std::string location) : path(std::move(location)) {}
  Input(const char* location) : path(location) {}
  Input(const std::shared_ptr<arrow::Table>& table);
  Input(std::shared_ptr<arrow::RecordBatchReader> batches) : reader(std::move(batches)) {}
  Input(BatchProducer batches) : producer(std::move(batches)) {}
  Input(SampleProducer events) : samples(std::move(events)) {}

  std::string path;
  std::shared_ptr<arrow::RecordBatchReader> reader;
  BatchProducer producer;
  SampleProducer samples;
  /// The split that takes all of its rows, whatever the input shows. The option `split` comes
  /// first, and `validation` and `test` draw from "train".
  std::string split;
  /// For shardsmith's own use: how a worker makes the dataset whose batches `reader` gives.
  std::string view_steps;
};

/// The command's flags, under the same names; docs/command.md describes each. With `append`, an
/// option that is left unset keeps the dataset's value.
struct PackOptions {
  std::optional<std::string> format;
  std::optional<int64_t> shard_rows;
  std::optional<int64_t> shard_size;

  std::optional<std::string> split;
  std::optional<double> validation;
  std::optional<double> test;
  std::optional<std::string> id_column;

  bool append = false;
  bool overwrite = false;
  /// A count such as "100", or a share of the input such as "5%".
  std::optional<std::string> max_rejects;

  std::optional<std::string> encoding;
  std::optional<std::string> delimiter;
  /// From a column's name to a type such as "string", "float32" or "list<int32>".
  std::map<std::string, std::string> column_type;
  /// What to call an input that has no file name, so that `append` can tell it from others.
  std::optional<std::string> input_name;

  std::optional<std::string> root;
  std::optional<std::string> image_column;
  bool hf_images = false;

  /// pack_text needs one, with `append` too.
  std::optional<Tokenizer> tokenizer;
  std::optional<std::string> text_column;
  bool bos = false;
  bool eos = false;
  bool drop_text = false;
  /// Whether each line of a plain text file is a document, rather than the whole file.
  bool lines = false;

  std::vector<std::string> array_column;
  /// Of the one dataset to take from each HDF5 file.
  std::optional<std::string> name;
  ArrayLayout layout;

  std::optional<std::string> sample_column;
  /// "file" or "folder"; otherwise the files' names and times decide.
  std::optional<std::string> sample_per;
  bool float32 = false;
  /// Stores arrays as Array::decoded gives them.
  bool decode = false;

  /// Zero takes the number given to set_threads.
  int threads = 0;
  bool no_sync = false;
  /// Only cuts the inputs into tasks, which a PlannedPack then runs and commits.
  bool plan_only = false;
  /// Draws no progress bar. There is never one unless standard error is a terminal.
  bool quiet = false;
  ProgressCallback on_progress;

  /// One of the configs in the card of an input folder. Unset takes its default.
  std::optional<std::string> config;

  std::vector<std::string> file_column;
  std::vector<std::string> expand_json;

  /// As `--image-column` given several times. `image_column`, if it is set, comes before these.
  std::vector<std::string> image_columns;
  bool labels = false;
  std::optional<int> max_side;
  bool check_pixels = false;

  /// As `--text-column` given several times. `text_column`, if it is set, comes before these.
  std::vector<std::string> text_columns;
  /// Chats are rendered by the Python package, in child processes; see docs/chats.md.
  std::optional<std::string> messages_column;
  std::optional<std::string> chat_template;
  /// For chats with a tokenizer that is no file: what its tokenizer_config.json would hold and, if
  /// it was made by from_function, its tokenizer.json.
  std::string tokenizer_config;
  std::string tokenizer_json;
};

/// The dataset as a pack left it. Counts cover the whole dataset unless they say otherwise.
struct SHARDSMITH_API PackSummary {
  std::string path;
  int64_t rows = 0;
  int64_t rejected = 0;
  int64_t shards = 0;
  /// Of shards and blobs.
  int64_t bytes = 0;
  /// Rows in each split.
  std::map<std::string, int64_t> splits;
  std::string dataset_hash;
  /// False when the dataset already held every input row, so that nothing was written.
  bool changed = false;
  /// The rows that this pack added, and how many of them an interrupted run had staged.
  int64_t added = 0;
  int64_t resumed = 0;
  /// This pack's rejects, counted by kind.
  std::map<std::string, int64_t> reject_kinds;
  /// What was read in a way that the user may not expect, such as a skipped title line.
  std::vector<std::string> warnings;
  double seconds = 0;
  /// If the dataset has a column of tokens.
  std::optional<int64_t> tokens;
  /// After `plan_only`, unless there is nothing to do.
  std::optional<PlanStatus> plan;

  std::string to_text() const;
  std::string to_json() const;
};

/// Packs the inputs' rows, unchanged, into the dataset `output`. Whatever it throws, the last
/// committed version stays whole, and the same call resumes. Packs of different datasets may run
/// at once; a second writer of one dataset gets ConflictError.
SHARDSMITH_API PackSummary pack_table(const std::vector<Input>& inputs, const std::string& output,
                                      const PackOptions& options = {});

/// As pack_table, adding to each row the image that it names or holds: `md5`, `width`, `height`,
/// `format`, `orientation` and `image`.
SHARDSMITH_API PackSummary pack_images(const std::vector<Input>& inputs, const std::string& output,
                                       const PackOptions& options = {});

/// As pack_table, adding to each row the ids of its text: `tokens`, `token_count` and `split`, and
/// `id` where it has none. It also takes plain text files. Chats get a `loss_mask` too.
SHARDSMITH_API PackSummary pack_text(const std::vector<Input>& inputs, const std::string& output,
                                     const PackOptions& options);

/// As pack_table, storing the arrays that each row names or holds, and adding `id` where it has
/// none, `shape`, `dtype` and `array`. It also takes array files, and folders of them.
SHARDSMITH_API PackSummary pack_arrays(const std::vector<Input>& inputs, const std::string& output,
                                       const PackOptions& options = {});

/// As pack_table, storing the simulation sample that each row names or holds as `sample`, and
/// adding `id` where it has none. It also takes CGNS files, folders of them and PLAID datasets.
SHARDSMITH_API PackSummary pack_cgns(const std::vector<Input>& inputs, const std::string& output,
                                     const PackOptions& options = {});

}  // namespace shardsmith
