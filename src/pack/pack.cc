// What one call of pack does with the folder that it finds: nothing, resume, append, overwrite or
// refuse.

#include "shardsmith/pack.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "base/text.h"
#include "base/units.h"
#include "columns/blobs.h"
#include "dataset/info.h"
#include "dataset/recorded_tokenizer.h"
#include "dataset/views/views.h"
#include "io/file_lock.h"
#include "pack/appending/history.h"
#include "pack/commit.h"
#include "pack/file_columns.h"
#include "pack/input_splits.h"
#include "pack/pack_call.h"
#include "pack/unpacked_files.h"

namespace shardsmith {
namespace {

constexpr std::string_view kChoices =
    "Pass --append to add new rows to it, or --overwrite to replace it.";

CsvType csv_type_of(arrow::Type::type type) {
  if (arrow::is_integer(type)) return CsvType::kInteger;
  if (arrow::is_floating(type)) return CsvType::kFloat;
  if (type == arrow::Type::NA) return CsvType::kEmpty;
  return type == arrow::Type::BOOL ? CsvType::kBoolean : CsvType::kText;
}

void warn_of_alike_columns(const std::vector<std::string>& names, Warnings& warnings) {
  std::map<std::string, std::string> by_key;
  for (const std::string& name : names) {
    const auto& [key, first] = *by_key.try_emplace(name_key(name), name).first;
    if (first == name || key.size() < 2) continue;
    warnings.add(fmt::format("'{}' and '{}' are separate columns, though their names are alike",
                             printable(first), printable(name)));
  }
}

void warn_of_tallies(std::span<const Receipt> receipts, Warnings& warnings) {
  Tallies all;
  for (const Receipt& receipt : receipts) {
    for (const auto& [what, count] : receipt.tallies) all[what] += count;
  }
  for (const auto& [what, count] : all) warnings.add(what + ": " + format_count(count));
}

PackSummary summary_of(const DatasetFolder& folder, const Manifest& manifest,
                       const Warnings& warnings) {
  const DatasetInfo info = describe(folder, manifest);
  PackSummary result{.path = info.path,
                     .rows = info.total.rows,
                     .rejected = info.rejected,
                     .shards = info.total.shards,
                     .bytes = info.total.bytes + info.blob_bytes,
                     .dataset_hash = info.dataset_hash,
                     .tokens = info.total.tokens};
  result.warnings = warnings.messages();
  for (const auto& [split, counts] : info.splits) result.splits[split] = counts.rows;
  return result;
}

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
  const io::FileLock lock = lock_folder();
  if (!lock.is_exclusive()) {
    warnings_.add(folder_.name() +
                  " lies on a file system without locks. Run one pack at a time in it.");
  }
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

io::FileLock Pack::lock_folder() const {
  io::make_folders(folder_.private_folder());
  while (true) {
    if (auto lock = io::FileLock::try_acquire(folder_.private_file("lock"))) {
      return std::move(*lock);
    }
    if (!kind_.is_drop_in()) {
      fail<ConflictError>("another pack is writing to {}. Wait for it to end.", folder_.name());
    }
    std::this_thread::sleep_for(kHeartbeatInterval);
    heartbeat();
  }
}

void Pack::check_shards_are_there(const Manifest& manifest) const {
  for (const BlobEntry& file : files_of(manifest)) {
    if (io::status(folder_.file(file.path)).size == file.bytes) continue;
    fail<DataError>("{} is missing or damaged; `shardsmith verify` checks the rest. {}",
                    io::join(folder_.name(), file.path), replace_advice());
  }
}

void Pack::identify_inputs(const Manifest* kept) {
  inputs_ = expanded_;
  if (kept != nullptr && !kind_.is_drop_in()) join_known_splits(inputs_, *kept);
  places_ = kept != nullptr
                ? Places::read(folder_, kept->revision).value_or(Places{.root = root_place()})
                : Places();
  entries_ = identify(inputs_, kept, places_, context_, options_.append && !kind_.is_drop_in());
}

void Pack::find_packed_records() {
  const KeptVersion kept{folder_, *base_};
  recognise_files(inputs_, entries_, kept,
                  Places::read(folder_, base_->revision).value_or(Places()), context_);
  try {
    kind_.check_listed(inputs_, entries_, kept, context_);
  } catch (const InputChanged& change) {
    fail<ConflictError>("{}. --append only adds rows. {}", change.what(), replace_advice());
  }
}

std::string Pack::difference_from_dataset() {
  if (base_->recipe != kind_.name()) {
    return fmt::format("it was packed as {}", printable(base_->recipe));
  }
  recorded_options(base_->options);  // Throws if they are damaged.
  const std::string flags = differing_flags(base_->options, context_.settings.recorded);
  if (!flags.empty()) return "it was packed with another " + flags;
  identify_inputs(base_.get());
  if (!std::ranges::equal(entries_, base_->inputs, {}, &InputEntry::name, &InputEntry::name)) {
    return "it was packed from other inputs";
  }
  if (places_.root != root_place()) return "it was packed with another --root";
  try {
    kind_.check_listed(inputs_, entries_, {folder_, *base_}, context_);
    const InputFile* const grown = Planner(inputs_, entries_, context_, range_).find_new_record();
    return grown != nullptr ? grown->name + " has rows that it lacks" : "";
  } catch (const InputChanged& change) {
    return change.what();
  }
}

SchemaPtr Pack::inherit(const Manifest& kept) {
  const auto refuse = [&](const std::string& how) {
    fail<ConflictError>("{} was packed {}, which --append cannot change. {}", folder_.name(), how,
                        replace_advice());
  };
  if (kept.recipe != kind_.name()) refuse("as " + printable(kept.recipe));
  const Settings& now = context_.settings =
      make_settings(kind_, options_, recorded_options(kept.options));
  Json fixed = Json::parse(kept.options);
  // Rows that were all put in named splits followed no rule, so one may still be chosen.
  if (std::ranges::none_of(kept.inputs, &std::string::empty, &InputEntry::split)) {
    for (const char* const key : {"validation", "test", "id_column"}) fixed.erase(key);
  }
  const std::string flags = differing_flags(dump(fixed), now.recorded, PackOption::kFixed);
  if (!flags.empty()) refuse("with another " + flags);
  const auto is_added = [&](std::string_view column) {
    return kind_.adds(*kept.schema, column, now);
  };
  arrow::FieldVector fields = kept.schema->fields();
  for (FieldPtr& field : fields) {
    if (is_added(field->name()) || refers_to_blobs(*field)) continue;
    const bool renamed = field->name().starts_with("input_") && is_added(field->name().substr(6));
    const std::string input_name = field->name().substr(renamed ? 6 : 0);
    if (const TypePtr declared = now.declared_type(input_name)) {
      field = arrow::field(field->name(), declared);
    }
    context_.csv_types[input_name].add(csv_type_of(field->type()->id()));
  }
  return arrow::schema(std::move(fields), kept.schema->metadata());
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
      "{}\nMend the input and run the command again, or raise --max-rejects to go on without "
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
    // The same limit again means that the user has mended something, so rejects get another try.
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

void Pack::fail_without_rows() const {
  fail<DataError>("{} no rows, so nothing was committed",
                  inputs_.size() == 1 ? inputs_[0].name + " has" : "the inputs have");
}

PackSummary Pack::commit(const WorkFolder& work, const Stager& stager, const RejectLimit& limit,
                         const io::FileLock& lock) {
  if (!stager.schema()) fail_without_rows();
  for (const auto& [column, type] : options_.column_type) {
    kind_.check_declared(column, stager.schema()->field_names(), context_.settings);
  }
  warn_of_alike_columns(stager.schema()->field_names(), warnings_);
  warn_of_tallies(stager.receipts(), warnings_);

  Transaction transaction =
      settle({folder_, work, context_.settings, base_ && options_.overwrite, base_.get(), entries_,
              stager.receipts(), stager.schema(), threads_, warnings_});
  places_.write(folder_, transaction.manifest().revision, sync_);
  const Manifest& manifest = transaction.commit(lock);
  committed_ = true;
  finish_transaction(folder_, manifest, sync_, warnings_);

  warn_of_missing_splits(manifest);
  PackSummary result = summary(manifest);
  result.changed = true;
  result.added = result.rows - (kept_schema_ ? describe(folder_, *base_).total.rows : 0);
  result.reject_kinds = limit.kinds();
  return result;
}

void Pack::warn_of_missing_splits(const Manifest& manifest) {
  const std::vector<std::string> now = split_names(manifest.shards);
  std::vector<std::string> gone = base_ ? split_names(base_->shards) : now;
  std::erase_if(gone, [&](const std::string& split) { return std::ranges::count(now, split) > 0; });
  if (!gone.empty()) {
    warnings_.add(fmt::format("{} had {} before this overwrite, and now has only {}",
                              folder_.name(), quoted_list(gone), quoted_list(now)));
  }
  if (options_.validation.value_or(0) + options_.test.value_or(0) > 0 &&
      std::ranges::none_of(inputs_, &std::string::empty, &InputFile::split)) {
    warnings_.add("--validation and --test draw only from train, and no input belongs there");
  }
}

PackSummary Pack::summary(const Manifest& manifest) const {
  PackSummary result = summary_of(folder_, manifest, warnings_);
  result.seconds = meter_.seconds();
  return result;
}

PackSummary finish_commit(const DatasetFolder& folder) {
  const auto lock = io::FileLock::try_acquire(folder.private_file("lock"));
  if (!lock)
    fail<ConflictError>("another pack is writing to {}. Wait for it to end.", folder.name());
  const Manifest manifest = folder.manifest();
  Warnings warnings;
  if (io::exists(folder.work_folder(manifest.revision))) {
    finish_transaction(folder, manifest, io::Sync::kYes, warnings);
  }
  return summary_of(folder, manifest, warnings);
}

}  // namespace shardsmith
