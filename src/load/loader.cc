#include "shardsmith/loader.h"

#include <arrow/table.h>
#include <fmt/ranges.h>

#include "base/fail.h"
#include "base/hash.h"
#include "base/permutation.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "columns/file_column.h"
#include "load/buckets.h"
#include "load/images/encoded_image.h"
#include "load/plan.h"

namespace shardsmith {

namespace {

Batch make_batch(const Loader::Plan& plan, Draw draw, std::optional<Batch> read = {}) {
  // With no row, a stage could not tell its tensors' dtypes and shapes.
  const bool borrows_row = draw.items.empty() && !plan.stages.empty();
  const int64_t item = 0;
  const uint64_t seed = 0;
  if (borrows_row) {
    draw.items = {&item, 1};
    draw.seeds = {&seed, 1};
  }
  Batch batch = read ? std::move(*read) : plan.feed->read(draw.items, draw.context);
  std::vector<int64_t> with_stand_ins;
  for (const auto& stage : plan.stages) {
    stage->apply(draw, batch);
    if (batch.replaced.empty() || !with_stand_ins.empty()) continue;
    // A later stage may read a column by the items' numbers.
    with_stand_ins.assign(draw.items.begin(), draw.items.end());
    for (const Replacement& one : batch.replaced) with_stand_ins[one.index] = one.stand_in;
    draw.items = with_stand_ins;
  }
  if (borrows_row) {
    batch.table = batch.table->Slice(0, 0);
    batch.replaced.clear();
    for (BatchTensor& tensor : batch.tensors) tensor.shape[0] = 0;
    for (const auto& stage : plan.stages) stage->shape_empty(batch);
  }
  return batch;
}

// Rows with a `height` and a `width`.
Dataset image_sizes(const Dataset& rows, const LoaderOptions& options,
                    std::vector<std::string>& warnings) {
  const arrow::Schema& schema = *rows.schema();
  if (schema.GetFieldByName("height") && schema.GetFieldByName("width")) return rows;
  if (std::ranges::none_of(schema.fields(),
                           [](const FieldPtr& field) { return holds_bytes(*field->type()); })) {
    fail<UsageError>(
        "buckets needs a column of images, or the columns 'height' and 'width'. The columns are "
        "{}.",
        quoted_list(schema.field_names()));
  }
  return sizes_from_headers(rows, options, warnings);
}

// Reads the items one by one, to say which of them fails.
template <typename Failure>
[[noreturn]] void blame_item(const Loader::Plan& plan, const Draw& draw, const Failure& error) {
  for (size_t i = 0; i < draw.items.size(); ++i, heartbeat()) {
    try {
      make_batch(plan, {draw.feed, draw.items.subspan(i, 1), draw.seeds.subspan(i, 1), draw.bucket,
                        draw.context, draw.bucket_rows});
    } catch (const Failure& own) {
      const std::string place = draw.feed.place_of(draw.items[i]);
      if (std::string_view(own.what()).starts_with(place)) throw;
      fail<Failure>("{}: {}", place, own.what());
    }
  }
  throw error;
}

}  // namespace

Loader::Loader(const Dataset& dataset, const LoaderOptions& options) {
  const ThreadBudget budget(options.threads);
  std::vector<std::string> warnings;
  check_loader_options(dataset, options, warnings);
  std::vector<std::unique_ptr<Stage>> stages;
  for (MakeStage* const make : kStages) {
    if (auto stage = make(dataset, options)) stages.push_back(std::move(stage));
  }
  std::unique_ptr<Feed> feed = window_feed(dataset, options, warnings);
  if (!feed) {
    std::vector<std::string> unread;
    for (const auto& stage : stages)
      std::ranges::copy(stage->own_columns(), std::back_inserter(unread));
    feed = row_feed(dataset, unread);
  }
  std::unique_ptr<const PhaseOrder> phases = phase_order(dataset, *feed, options);
  std::vector<int64_t> sizes = {phases ? phases->size() : feed->size()};
  LoaderOptions scheduling = options;
  scheduling.shuffle = options.shuffle && !phases;
  FilledBuckets buckets;
  if (!options.buckets.empty()) {
    buckets = fill_buckets(image_sizes(dataset, options, warnings), options.buckets,
                           options.min_size, Turning::kAll);
    sizes.resize(buckets.rows.size());
    std::ranges::transform(buckets.rows, sizes.begin(), &RowSet::size);
  }
  Plan plan{dataset,
            options,
            std::move(feed),
            std::move(stages),
            std::move(buckets.rows),
            buckets.turning_matters,
            Schedule(std::move(sizes), scheduling)};
  plan.warnings = std::move(warnings);
  plan.phases = std::move(phases);
  if (options.group_by_length)
    plan.length_groups = std::make_unique<LengthGroups>(*plan.feed, options);
  plan.pool = choose_pool(*plan.feed, dataset, options, plan.warnings);
  plan_ = std::make_shared<Plan>(std::move(plan));
}

int64_t Loader::size() const {
  if (plan_->phases) return plan_->phases->size();
  return plan_->feed->size() - (plan_->buckets.empty() ? 0 : left_out());
}
int64_t Loader::steps() const { return plan_->schedule.steps(); }
std::string Loader::place_of(int64_t item) const {
  if (item < 0 || item >= plan_->feed->size()) fail<RangeError>("there is no item {}", item);
  return plan_->feed->place_of(item);
}
int Loader::threads() const { return thread_count(plan_->options.threads); }
const std::vector<std::string>& Loader::warnings() const { return plan_->warnings; }
std::vector<double> Loader::repeats() const {
  return plan_->phases ? plan_->phases->repeats() : plan_->feed->repeats();
}
int64_t Loader::overlong() const { return plan_->feed->overlong(); }
bool Loader::has_phases() const { return plan_->phases != nullptr; }

int64_t Loader::left_out() const {
  int64_t rows = plan_->buckets.empty() ? plan_->feed->left_out() : plan_->dataset.size();
  for (const RowSet& bucket : plan_->buckets) rows -= bucket.size();
  return rows;
}

std::string Loader::fingerprint() const {
  const LoaderOptions& o = plan_->options;
  const ThreadBudget budget(o.threads);
  Hasher hasher;
  hasher.add_item(plan_->dataset.fingerprint());
  // Saved states hold this list, so it cannot grow. The feed and the stages add any other option.
  hasher.add_item(fmt::format("{} {} {} {} {} {} {} {} {} [{}]", o.batch_size * o.world_size,
                              o.seed, o.shuffle, o.block, o.remainder, o.context.value_or(0),
                              o.min_size, o.steps.value_or(0), o.points.value_or(0),
                              fmt::join(o.crop, " ")));
  hasher.add_item(bytes_of(std::span(o.buckets)));
  plan_->feed->add_options(hasher);
  for (const auto& stage : plan_->stages) stage->add_options(hasher);
  // A state of batches that went by the stored shapes names other rows.
  if (plan_->turning_matters) hasher.add_item("turned");
  // Files with the same rows may be cut into other units.
  if (plan_->pool && plan_->pool->is_shuffled) {
    hasher.add_item(fmt::format("pool {}", plan_->pool->strands));
    hasher.add_item(bytes_of(std::span(plan_->pool->units.index.starts())));
  }
  return hasher.hex();
}

std::string Loader::fingerprint(int64_t epoch, int64_t drawn) const {
  if (!plan_->phases) throw UsageError("the loader's dataset is not a mix with phases");
  if (epoch < 0 || drawn < 0 || drawn > size()) {
    fail<RangeError>("epoch {} has no place {}: an epoch has {}", epoch, drawn, size());
  }
  const ThreadBudget budget(plan_->options.threads);
  return plan_->phases->fingerprint(epoch, drawn);
}

std::vector<SourceRow> Loader::rows_of(int64_t epoch, int64_t step) const {
  const ThreadBudget budget(plan_->options.threads);
  std::vector<SourceRow> rows;
  for (const int64_t item : plan_->turn_at(epoch, step).items) plan_->feed->add_rows(item, rows);
  return rows;
}

Batch Loader::batch(int64_t epoch, int64_t step) const {
  const ThreadBudget budget(plan_->options.threads);
  return plan_->finish(plan_->turn_at(epoch, step), {});
}

Schedule::Turn Loader::Plan::turn_at(int64_t epoch, int64_t step) const {
  Schedule::Turn turn = schedule.at(epoch, step);
  if (length_groups) length_groups->regroup(epoch, step, turn);
  const auto order = pool ? pool->order(turn.seed) : nullptr;
  for (int64_t& item : turn.items) {
    if (order) item = order->item_at(item);
    if (phases) item = phases->item_at(epoch, item);
    if (!buckets.empty()) item = buckets[turn.group][item];
  }
  return turn;
}

Batch Loader::Plan::finish(Schedule::Turn turn, std::optional<Batch> read) const {
  std::vector<uint64_t> seeds(turn.items.size());
  for (size_t i = 0; i < seeds.size(); ++i) seeds[i] = derive_seed(~turn.seed, turn.position + i);
  Draw draw{*feed, turn.items, seeds, {}, {thread_count(options.threads)}};
  if (!buckets.empty()) {
    draw.bucket = options.buckets[turn.group];
    draw.bucket_rows = &buckets[turn.group];
  }
  Batch batch;
  try {
    batch = make_batch(*this, draw, std::move(read));
  } catch (const NotFoundError& error) {
    blame_item(*this, draw, error);
  } catch (const StorageError& error) {
    blame_item(*this, draw, error);
  } catch (const DataError& error) {
    blame_item(*this, draw, error);
  }
  batch.items = std::move(turn.items);
  for (const Replacement& one : batch.replaced) batch.items[one.index] = one.stand_in;
  batch.position = turn.position;
  return batch;
}

}  // namespace shardsmith
