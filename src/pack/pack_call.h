#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "io/file_lock.h"
#include "pack/appending/history.h"
#include "pack/kind.h"
#include "pack/stager.h"

namespace shardsmith {

/// One call of pack. The options must outlive it.
class Pack {
 public:
  Pack(const Kind& kind, const std::vector<Input>& inputs, const std::string& output,
       const PackOptions& options, RecordRange range = {}, std::string working_folder = "");

  PackSummary run();

  /// For a pack that was planned: checks that this is the same one, and then does some of it.
  void take_up(const Job& job);
  PackSummary run_planned(const Job& job, std::vector<int64_t> tasks, bool redo_rejects);
  PackSummary commit_planned(const Job& job);

 private:
  bool has_one_pass_input() const;
  std::string root_place() const;
  void check_shards_are_there(const Manifest& manifest) const;

  // Matches the inputs with those of `kept`, the version whose rows stay.
  void identify_inputs(const Manifest* kept);
  // For an append: finds the files that the dataset has under any name, and checks listed arrays.
  void find_packed_records();
  std::string difference_from_dataset();

  // Takes over the dataset's settings, and returns its schema with any newly declared types.
  SchemaPtr inherit(const Manifest& kept);
  std::unique_ptr<Recipe> make_recipe(const WorkFolder& work);
  std::string_view replace_advice() const;
  std::string advice_on_rejects(const TooManyRejects& error) const;

  // Returns whether the work of an earlier run is kept.
  bool begin(const WorkFolder& work, const Plan& plan, bool may_discard) const;
  [[noreturn]] void fail_unfinished(const WorkFolder& work, const std::string& difference) const;
  Plan make_plan() const;
  std::vector<std::string> shard_folders() const;

  // Returns the schema of the rows that the dataset keeps, if any.
  SchemaPtr prepare_inputs();
  WorkFolder work_folder() const;
  PackSummary write_version(const io::FileLock& lock);
  PackSummary write_job(const WorkFolder& work);
  void note_failure(const WorkFolder& work,
                    const std::optional<std::string>& reason) const noexcept;
  // How many records the inputs have, unless that would take long or use one up.
  std::optional<int64_t> count_records() const;
  void with_pipeline(const Recipe& recipe, Stager& stager,
                     const std::function<void(Pipeline&, const Emit&)>& feed);
  // Stages every task that lacks a receipt, and checks the records of the others. With
  // `redo_rejects`, a task that rejected rows is run again.
  PackSummary stage_and_commit(const WorkFolder& work, const io::FileLock& lock, bool redo_rejects);
  [[noreturn]] void fail_without_rows() const;
  PackSummary commit(const WorkFolder& work, const Stager& stager, const RejectLimit& limit,
                     const io::FileLock& lock);
  void warn_of_missing_splits(const Manifest& manifest);
  PackSummary summary(const Manifest& manifest) const;

  const Kind& kind_;
  std::vector<Input> given_;
  std::string working_folder_;
  const PackOptions options_;
  RecordRange range_;
  DatasetFolder folder_;
  io::Sync sync_;
  int threads_;
  ProgressMeter meter_;
  RejectLimit limit_;
  Warnings warnings_;
  SourceContext context_;
  std::vector<InputFile> expanded_;

  std::unique_ptr<const Manifest> base_;
  std::vector<InputFile> inputs_;
  std::vector<InputEntry> entries_;
  Places places_;
  /// Set in an append.
  std::optional<KeptVersion> kept_;
  SchemaPtr kept_schema_;
  std::string survey_;
  bool committed_ = false;

  // Where a worker stands in the inputs.
  bool is_surveyed_ = false;
  std::unique_ptr<Planner> planner_;
  int64_t next_task_ = 0;
};

/// Completes the newest commit, if that was cut short.
PackSummary finish_commit(const DatasetFolder& folder);

}  // namespace shardsmith
