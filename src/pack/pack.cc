// What one call of pack does with the folder that it finds: nothing, resume, append, overwrite or
// refuse.

#include "shardsmith/pack.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.h"
#include "dataset/recorded_tokenizer.h"
#include "dataset/transaction.h"
#include "dataset/views/views.h"
#include "pack/appending/history.h"
#include "pack/file_columns.h"
#include "pack/input_splits.h"
#include "pack/pack_call.h"
#include "pack/unpacked_files.h"
#include "pack/writer_lock.h"

namespace shardsmith {
namespace {

constexpr std::string_view kChoices =
    "Pass --append to add new rows to it, or --overwrite to replace it.";

PackOptions with_recorded_tokenizer(PackOptions options, const std::string& output) {
  if (options.tokenizer && !options.overwrite)
    options.tokenizer = recorded_tokenizer(output, *options.tokenizer);
  return options;
}

}  // namespace

Pack::Pack(const Kind& kind, const std::vector<Input>& inputs, const std::string& output,
           const PackOptions& options, RecordRange range, std::string working_folder)
    : kind_(kind),
      given_(inputs),
      working_folder_(working_folder.empty() ? io::canonical(".") : std::move(working_folder)),
      options_(with_recorded_tokenizer(options, output)),
      range_(range),
      folder_(output),
      sync_(options.no_sync ? io::Sync::kNo : io::Sync::kYes),
      threads_(thread_count(options.threads)),
      meter_(ProgressMeter::Idle(), options.quiet, options.on_progress),
      limit_(options.max_rejects, [this] { return count_records(); }),
      context_{.settings = make_settings(kind, options_, kind.defaults()),
               .output = folder_.file(""),
               .scratch = folder_.private_folder(),
               .warnings = &warnings_} {
  const HeartbeatScope reporting = meter_.listen();
  const ThreadBudget budget(options_.threads);
  expanded_ = expand_inputs(inputs, context_.settings, output, warnings_);
  if (options.root && io::status(*options.root).kind != io::Kind::kFolder) {
    fail<NotFoundError>("--root: {} is not a folder", printable(*options.root, 1000));
  }
  for (InputFile& input : expanded_) input.working_folder = working_folder_;
  // Default shares would mix training rows into the splits that the input has.
  if (!options.split && has_own_splits(expanded_)) {
    PackOptions defaults = kind.defaults();
    defaults.validation = defaults.test = std::nullopt;
    context_.settings = make_settings(kind, options_, defaults);
  }
  const auto is_shared = [](const InputFile& input) {
    return !input.is_one_pass() || (input.input.reader && unread_rows(*input.input.reader));
  };
  if (options.plan_only && !std::ranges::all_of(expanded_, is_shared)) {
    throw UsageError(
        "other processes cannot read a pipe or a Python iterable; plan from files or a dataset");
  }
}

PackSummary Pack::run() {
  const HeartbeatScope reporting = meter_.listen();
  const ThreadBudget budget(options_.threads);
  const io::FileLock lock = lock_for_writing(folder_, warnings_, kind_.is_drop_in());
  if (auto found = folder_.find_manifest()) base_ = std::make_unique<Manifest>(std::move(*found));
  const bool was_unfinished = base_ && io::exists(folder_.work_folder(base_->revision));
  if (was_unfinished) finish_transaction(folder_, *base_, sync_, warnings_);
  if (base_ && !options_.overwrite) check_shards_are_there(*base_);

  if (base_ && !options_.append && !options_.overwrite) {
    if (const std::string difference = difference_from_dataset(); !difference.empty()) {
      fail<ConflictError>("{} holds a dataset already, and {}. {}", folder_.name(), difference,
                          kChoices);
    }
    return summary(*base_);
  }
  // Running an overwrite again, after it died past its commit point, must not replace its result.
  if (was_unfinished && options_.overwrite && base_->cleanup.overwrote) {
    if (difference_from_dataset().empty()) return summary(*base_);
    if (has_one_pass_input()) {
      fail<ConflictError>("an earlier overwrite of {} has now been finished. Run this one again.",
                          folder_.name());
    }
  }
  if (base_ && options_.overwrite)
    check_overwrite(expanded_, *base_, folder_.file(""), folder_.name());
  return write_version(lock);
}

bool Pack::has_one_pass_input() const {
  return std::ranges::any_of(expanded_, &InputFile::is_one_pass);
}

std::string Pack::root_place() const {
  return options_.root ? checksum(io::canonical(*options_.root)) : "";
}

std::unique_ptr<Recipe> Pack::make_recipe(const WorkFolder& work) {
  const RecipeContext context{context_.settings,         work,   warnings_, threads_,
                              kept_ ? &*kept_ : nullptr, survey_};
  return with_file_columns(kind_.recipe(context), context);
}

std::string_view Pack::replace_advice() const {
  return kind_.is_drop_in() ? "Choose another folder." : "Pass --overwrite to replace the dataset.";
}

std::string Pack::advice_on_rejects(const TooManyRejects& error) const {
  if (kind_.is_drop_in()) {
    return error.mostly_missing ? "\nPaths are taken from the working folder." : "";
  }
  return fmt::format(
      "{}\nFix the input and run the command again, or raise --max-rejects to go on without "
      "these rows.",
      error.mostly_missing ? "\nIf the paths are relative to another folder, name it with --root."
                           : "");
}

bool Pack::begin(const WorkFolder& work, const Plan& plan, bool may_discard) const {
  const std::optional<Plan> earlier = work.plan();
  const std::string difference = earlier ? earlier->difference(plan) : "";
  if (!difference.empty() && !may_discard) {
    fail_unfinished(work, "it was started with " + difference);
  }
  // A one-pass input cannot be read again if it turns out to differ.
  const bool resumes =
      earlier && difference.empty() && !(options_.overwrite && has_one_pass_input());
  if (resumes) {
    io::sync_way_to(work.path(), sync_);
  } else {
    work.start(plan);
  }
  return resumes;
}

void Pack::fail_unfinished(const WorkFolder& work, const std::string& difference) const {
  fail<ConflictError>(
      "{} holds an unfinished pack, but {}. Run its own command to finish it (and then --append "
      "to add to it), "
      "delete {} to abandon it, or pass --overwrite to replace all that the folder's dataset "
      "holds.",
      folder_.name(), difference,
      io::join(folder_.name(), ".shardsmith/" + io::name_of(work.path())));
}

Plan Pack::make_plan() const {
  Plan plan{std::string(version()), kind_.name(), context_.settings.recorded,  {},
            root_place(),           range_,       base_ && options_.overwrite, survey_};
  for (const InputFile& input : inputs_) plan.inputs.push_back(input.name);
  return plan;
}

std::vector<std::string> Pack::shard_folders() const {
  if (kind_.is_drop_in()) return {""};
  std::set<std::string> folders;
  for (const InputFile& input : inputs_) {
    folders.insert(input.split.empty() ? "train" : input.split);
    if (!input.has_row_splits) continue;
    std::ranges::copy_if(input.folder->rule().splits(), std::inserter(folders, folders.end()),
                         is_split_name);
  }
  if (context_.settings.validation > 0) folders.insert("validation");
  if (context_.settings.test > 0) folders.insert("test");
  return {folders.begin(), folders.end()};
}

SchemaPtr Pack::prepare_inputs() {
  const Manifest* const kept = options_.overwrite ? nullptr : base_.get();
  SchemaPtr kept_schema = kept != nullptr ? inherit(*kept) : nullptr;
  if (kept != nullptr) context_.spellings.add(kept->schema->field_names());
  if (kept != nullptr) kept_.emplace(KeptVersion{folder_, *kept});
  context_.spellings.add_usual(kind_.usual_names(context_.settings));
  identify_inputs(kept);
  places_.root = root_place();
  return kept_schema;
}

WorkFolder Pack::work_folder() const { return {folder_, base_ ? base_->revision + 1 : 1, sync_}; }

PackSummary Pack::write_version(const io::FileLock& lock) {
  kept_schema_ = prepare_inputs();
  kind_.warn_of_unused(options_, inputs_, context_);
  check_room(folder_, base_.get(), context_.settings.format, shard_folders());
  if (!options_.plan_only) {
    for (const InputFile& input : inputs_) survey_csv_types(input, context_);
  }
  if (kept_schema_ && !kind_.is_drop_in()) find_packed_records();
  report_unlisted_files(inputs_, context_);
  survey_ = kind_.survey(inputs_, kept_ ? &*kept_ : nullptr, context_);

  const WorkFolder work = work_folder();
  if (const auto earlier = kind_.keeps_survey() ? work.plan() : std::nullopt) {
    Plan again = make_plan();
    again.survey = earlier->survey;
    if (earlier->difference(again).empty()) survey_ = earlier->survey;
  }
  const Plan plan = make_plan();
  const std::optional<std::string> stop_reason = work.stop_reason();
  const bool may_discard = options_.overwrite || kind_.is_drop_in() || stop_reason;
  const bool resumes = begin(work, plan, may_discard);
  work.set_stop_reason(std::nullopt);
  try {
    if (options_.plan_only) return write_job(work);
    try {
      return stage_and_commit(work, lock, resumes && stop_reason == limit_.text());
    } catch (const InputChanged& change) {
      if (change.committed) throw;
      if (!may_discard || has_one_pass_input()) fail_unfinished(work, change.what());
    }
    work.start(plan);
    return stage_and_commit(work, lock, false);
  } catch (const InputChanged& change) {
    note_failure(work, "input");
    fail<ConflictError>(
        "{}. --append only adds rows after those. {}{}", change.what(), replace_advice(),
        has_one_pass_input() ? " If these are other rows, give them a name with --input-name."
                             : "");
  } catch (const TooManyRejects& error) {
    // The same limit again means that the user has fixed something, so rejects get another try.
    note_failure(work, limit_.text());
    throw DataError(error.what() + advice_on_rejects(error));
  } catch (const DataError&) {
    note_failure(work, "input");
    throw;
  } catch (...) {
    note_failure(work, stop_reason);
    throw;
  }
}

void Pack::note_failure(const WorkFolder& work,
                        const std::optional<std::string>& reason) const noexcept {
  try {
    if (work.has_receipts()) {
      work.set_stop_reason(reason);
    } else if (!committed_) {
      work.discard();
    }
  } catch (const std::exception&) {
    // The first failure is the one to report, and a rerun copes with whatever is left.
    return;
  }
}

}  // namespace shardsmith
