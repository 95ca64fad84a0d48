// A pack in three parts that may run on different machines: the plan, the tasks and the commit.

#include "shardsmith/planned_pack.h"

#include <algorithm>
#include <numeric>

#include "base/units.h"
#include "dataset/plan_status.h"
#include "dataset/views/views.h"
#include "pack/pack_call.h"
#include "pack/writer_lock.h"

namespace shardsmith {
namespace {

std::vector<int64_t> sizes_of(std::span<const InputFile> inputs) {
  std::vector<int64_t> sizes(inputs.size());
  std::ranges::transform(inputs, sizes.begin(), &InputFile::bytes);
  return sizes;
}

int64_t next_revision(const DatasetFolder& folder) {
  const std::optional<Manifest> manifest = folder.find_manifest();
  return manifest ? manifest->revision + 1 : 1;
}

void open_views(std::span<Input> inputs, std::span<const Dataset> given) {
  const auto count = std::ranges::count_if(inputs, &std::string::empty, &Input::path);
  if (!given.empty() && std::ssize(given) != count)
    fail<UsageError>("the plan has {} among its inputs", format_count(count, "view"));
  for (size_t next = 0; Input& input : inputs) {
    if (!input.path.empty()) continue;
    if (given.empty() && input.view_steps.empty()) {
      throw UsageError(
          "an input is a view that only its program can make, since it has a function or a table "
          "in memory. Pass it to run and commit as views=, or pack with executor=.");
    }
    input.reader = (given.empty() ? view_of_steps(input.view_steps) : given[next++]).batches();
  }
}

}  // namespace

PackSummary Pack::write_job(const WorkFolder& work) {
  Job job{.kind = kind_.name(),
          .inputs = given_,
          .working_folder = working_folder_,
          .sizes = sizes_of(inputs_)};
  const auto absolute = [&](const std::string& path) {
    return io::is_absolute(path) ? io::pinned(path) : io::join(working_folder_, path);
  };
  for (Input& input : job.inputs) input.path = input.reader ? "" : absolute(input.path);
  PackOptions options = options_;
  if (options.root) options.root = absolute(*options.root);
  // The kind has put in it what it read of other files.
  options.tokenizer_config = context_.settings.options.tokenizer_config;
  job.options = pack_for_workers(options);
  for (const InputEntry& entry : entries_) job.packed.emplace_back(entry.spans, entry.whole);
  Planner planner(inputs_, entries_, context_, range_);
  const auto show = [&](const PlannedChunk& planned) {
    meter_.rows += planned.chunk.records;
    meter_.fraction = planned.fraction_after;
  };
  for (Task task = planner.cut_task(show); !task.empty(); task = planner.cut_task(show)) {
    job.tasks.push_back(std::move(task));
  }
  if (job.tasks.empty()) {
    work.discard();
    if (!kept_schema_) fail_without_rows();
    return summary(*base_);
  }

  const bool had_receipts = work.has_receipts();
  for (int64_t task = 0; had_receipts && task < std::ssize(job.tasks); ++task) {
    const std::optional<Receipt> receipt = work.receipt(task);
    if (!receipt || receipt->spans != job.tasks[task]) work.remove_receipt(task);
  }
  work.write_job(job);
  // A worker of an earlier plan then has nowhere to write.
  const std::string own = io::name_of(work.shared_as(job.id).scratch_folder());
  for (const io::Entry& entry : io::list(work.path())) {
    if (entry.kind == io::Kind::kFolder && entry.name != own)
      io::remove_tree(work.file(entry.name));
  }
  return {.path = folder_.name(),
          .warnings = warnings_.messages(),
          .seconds = meter_.seconds(),
          .plan = plan_status(work.path())};
}

void Pack::take_up(const Job& job) {
  const HeartbeatScope reporting = meter_.listen();
  const ThreadBudget budget(options_.threads);
  if (auto found = folder_.find_manifest()) base_ = std::make_unique<Manifest>(std::move(*found));
  kept_schema_ = prepare_inputs();
  const std::optional<Plan> planned = work_folder().plan();
  if (planned) survey_ = planned->survey;
  std::string difference = planned ? planned->difference(make_plan()) : "a plan that is gone";
  if (difference.empty() && sizes_of(inputs_) != job.sizes) difference = "inputs of other sizes";
  if (!difference.empty()) {
    fail<ConflictError>("{} was planned with {}. If that is meant, plan it again with --overwrite.",
                        folder_.name(), difference);
  }
  for (size_t i = 0; i < entries_.size(); ++i) {
    std::tie(entries_[i].spans, entries_[i].whole) = job.packed.at(i);
  }
}

PackSummary Pack::run_planned(const Job& job, std::vector<int64_t> tasks, bool redo_rejects) {
  const HeartbeatScope reporting = meter_.listen();
  const ThreadBudget budget(options_.threads);
  const WorkFolder work = work_folder().shared_as(job.id);
  std::ranges::sort(tasks);
  tasks.erase(std::ranges::unique(tasks).begin(), tasks.end());
  std::erase_if(tasks, [&](int64_t task) {
    const std::optional<Receipt> receipt = work.receipt(task);
    return receipt && receipt->spans == job.tasks[task] &&
           !(redo_rejects && receipt->rejects.rows > 0);
  });
  PackSummary result{.path = folder_.name(), .changed = !tasks.empty()};
  if (tasks.empty()) return result;

  if (!std::exchange(is_surveyed_, true)) {
    for (const InputFile& input : inputs_) survey_csv_types(input, context_);
  }
  // It is kept only if this call leaves it at the end of a task.
  std::unique_ptr<Planner> planner = std::move(planner_);
  if (!planner || tasks.front() < next_task_) {
    planner = std::make_unique<Planner>(inputs_, entries_, context_, range_);
  }
  // The commit applies the limit to all. The first task applies it too, to catch a wrong --root.
  RejectLimit limit = tasks.front() == 0 && !redo_rejects
                          ? limit_
                          : RejectLimit("100%", [] { return std::nullopt; });
  const auto recipe = make_recipe(work);
  Stager stager(work, context_.settings, kept_schema_, recipe->makes_whole_batches(), threads_,
                limit, meter_);
  try {
    with_pipeline(*recipe, stager, [&](Pipeline& pipeline, const Emit& emit) {
      for (const int64_t task : tasks) {
        planner->pass_to(job.tasks, task);
        pipeline.then([&stager, task] { stager.start_task(task); });
        if (planner->cut_task(emit) != job.tasks[task]) {
          throw InputChanged(
              fmt::format("the inputs have changed since they were planned: task {} has other rows",
                          task),
              false);
        }
        pipeline.then([&, task] { stager.end_task(job.tasks[task], recipe->end_task()); });
      }
    });
  } catch (const TooManyRejects& error) {
    throw DataError(error.what() + advice_on_rejects(error));
  }
  planner_ = std::move(planner);
  next_task_ = tasks.back() + 1;

  for (const Receipt& receipt : stager.receipts()) {
    for (const ShardEntry& shard : receipt.shards) {
      result.added = result.rows += shard.rows;
      result.bytes += shard.bytes;
      ++result.shards;
    }
    result.rejected += receipt.rejects.rows;
  }
  result.reject_kinds = limit.kinds();
  result.warnings = warnings_.messages();
  result.seconds = meter_.seconds();
  return result;
}

PackSummary Pack::commit_planned(const Job& job) {
  const HeartbeatScope reporting = meter_.listen();
  const ThreadBudget budget(options_.threads);
  const io::FileLock lock = lock_for_writing(folder_, warnings_);
  const WorkFolder work = work_folder();
  if (const std::optional<Job> now = work.job(); !now || now->id != job.id) {
    fail<ConflictError>("the plan in {} has just been committed or replaced", folder_.name());
  }
  std::vector<std::optional<Receipt>> receipts(job.tasks.size());
  parallel_for(receipts.size(), {16, Threads::kBlockingIo},
               [&](size_t task) { receipts[task] = work.receipt(static_cast<int64_t>(task)); });
  PlanStatus status{std::ssize(job.tasks)};
  for (int64_t task = 0; task < status.tasks; ++task) {
    const std::optional<Receipt>& receipt = receipts[task];
    if (receipt && receipt->spans == job.tasks[task]) continue;
    status.left.push_back(task);
    work.remove_receipt(task);
  }
  if (!status.left.empty()) {
    fail<ConflictError>("{} cannot be committed yet, since {}", folder_.name(), to_text(status));
  }

  RejectLimit limit = limit_;
  Stager stager(work, context_.settings, kept_schema_, false, threads_, limit, meter_);
  for (std::optional<Receipt>& receipt : receipts)
    stager.reuse_task(std::move(receipt).value_or(Receipt()));
  try {
    limit.check_at_end(kept_schema_ != nullptr);
  } catch (const TooManyRejects& error) {
    fail<DataError>(
        "{}\nFix the files and `run --redo-rejects`, or `commit` with a higher --max-rejects.",
        error.what());
  }
  return commit(work, stager, limit, lock);
}

struct PlannedPack::State {
  DatasetFolder folder;
  int64_t revision;
  bool redo_rejects;
  Job job;
  PackOptions options;
  /// Null without a plan.
  std::unique_ptr<Pack> pack;

  bool is_committed() const { return next_revision(folder) > revision; }
};

PlannedPack::PlannedPack(const std::string& folder, const WorkerOptions& options) {
  const DatasetFolder place(folder);
  state_ = std::make_unique<State>(State{place, next_revision(place), options.redo_rejects});
  std::optional<Job> found = WorkFolder(place, state_->revision, io::Sync::kYes).job();
  if (!found) {
    if (state_->revision > 1) return;
    fail<NotFoundError>("{} holds no plan. `pack ... --plan-only` makes one.", place.name());
  }
  Job& job = state_->job = std::move(*found);
  open_views(job.inputs, options.views);
  PackOptions& own = state_->options = unpack_for_workers(job.options, options.tokenizer);
  if (options.max_rejects) own.max_rejects = options.max_rejects;
  own.threads = options.threads;
  own.quiet = options.quiet;
  own.on_progress = options.on_progress;
  state_->pack = std::make_unique<Pack>(kind_named(job.kind), job.inputs, folder, own,
                                        RecordRange(), job.working_folder);
  state_->pack->take_up(job);
}

PlannedPack::PlannedPack(PlannedPack&&) noexcept = default;
PlannedPack::~PlannedPack() = default;

int64_t PlannedPack::tasks() const { return std::ssize(state_->job.tasks); }
std::string PlannedPack::id() const { return state_->job.id; }

bool PlannedPack::is_current() const {
  const std::string head = io::join(state_->folder.work_folder(state_->revision), kJobFile);
  return state_->pack && io::exists(head) && io::read_file(head).find(id()) != std::string::npos;
}

std::vector<int64_t> PlannedPack::share(int64_t worker, int64_t workers) const {
  if (worker < 0 || worker >= workers || workers > INT32_MAX) {
    fail<UsageError>("there is no worker {} of {}; they are counted from 0", worker, workers);
  }
  const int64_t first = tasks() * worker / workers;
  std::vector<int64_t> own((tasks() * (worker + 1) / workers) - first);
  std::iota(own.begin(), own.end(), first);
  return own;
}

PackSummary PlannedPack::run(std::span<const int64_t> tasks) {
  PackSummary nothing{.path = state_->folder.name()};
  if (!state_->pack || state_->is_committed()) return nothing;
  for (const int64_t task : tasks) {
    if (task < 0 || task >= this->tasks()) fail<RangeError>("there is no task {}", task);
  }
  const auto check_plan = [&] {
    if (is_current()) return;
    fail<ConflictError>("the plan in {} was replaced or removed", state_->folder.name());
  };
  try {
    check_plan();
    return state_->pack->run_planned(state_->job, {tasks.begin(), tasks.end()},
                                     state_->redo_rejects);
  } catch (const Error&) {
    // A task that was run twice may lose its folder to the commit.
    if (state_->is_committed()) return nothing;
    check_plan();
    throw;
  }
}

PackSummary PlannedPack::commit() {
  if (!state_->pack || state_->is_committed()) return finish_commit(state_->folder);
  return state_->pack->commit_planned(state_->job);
}

}  // namespace shardsmith
