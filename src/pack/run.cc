// Feeding a pack's records through the pipeline.

#include <utility>

#include "base/heartbeat.h"
#include "pack/pack_call.h"

namespace shardsmith {
namespace {

template <typename Action>
std::exception_ptr failure_of(Action action) {
  try {
    action();
    return nullptr;
  } catch (const Interrupted&) {
    throw;
  } catch (...) {
    return std::current_exception();
  }
}

}  // namespace

// If an input fails, the tasks before the failure are still made durable.
void Pack::with_pipeline(const Recipe& recipe, Stager& stager,
                         const std::function<void(Pipeline&, const Emit&)>& feed) {
  std::exception_ptr failure;
  {
    Pipeline pipeline(recipe, context_, threads_,
                      [&stager](const Output& output) { stager.add(output); });
    bool first = true;
    const auto emit = [&](PlannedChunk chunk) {
      if (std::exchange(first, false)) meter_.skipped_fraction = chunk.fraction_before;
      pipeline.add(std::move(chunk));
    };
    failure = failure_of([&] { feed(pipeline, emit); });
    // A failure in the pipeline concerns earlier records than one in the planner.
    if (const auto earlier = failure_of([&] { pipeline.drain(); })) failure = earlier;
  }
  stager.sync();
  if (failure) std::rethrow_exception(failure);
}

PackSummary Pack::stage_and_commit(const WorkFolder& work, const io::FileLock& lock,
                                   bool redo_rejects) {
  const auto recipe = make_recipe(work);
  RejectLimit limit = limit_;
  Planner planner(inputs_, entries_, context_, range_);
  Stager stager(work, context_.settings, kept_schema_, recipe->makes_whole_batches(), threads_,
                limit, meter_);
  int64_t resumed = 0;
  with_pipeline(*recipe, stager, [&](Pipeline& pipeline, const Emit& emit) {
    for (int64_t task = 0;; ++task) {
      if (std::optional<Receipt> receipt = work.receipt(task);
          receipt && !(redo_rejects && receipt->rejects.rows > 0)) {
        planner.replay(receipt->spans);
        for (const ShardEntry& shard : receipt->shards) resumed += shard.rows;
        pipeline.then([&stager, reused = std::move(*receipt)] { stager.reuse_task(reused); });
        continue;
      }
      work.remove_receipt(task);
      const Task spans = planner.cut_task(emit);
      if (spans.empty()) return;
      pipeline.then([&stager, &recipe, spans] { stager.end_task(spans, recipe->end_task()); });
    }
  });
  limit.check_at_end(kept_schema_ != nullptr);
  if (stager.receipts().empty() && kept_schema_) {
    work.discard();
    return summary(*base_);
  }
  PackSummary result = commit(work, stager, limit, lock);
  result.resumed = resumed;
  return result;
}

std::optional<int64_t> Pack::count_records() const {
  constexpr int64_t kMostBytes = int64_t{16} << 30;
  int64_t bytes = 0;
  for (const InputFile& input : inputs_) bytes += input.bytes;
  if (bytes > kMostBytes || has_one_pass_input()) return std::nullopt;
  SourceContext context = context_;
  Warnings said_elsewhere;
  context.warnings = &said_elsewhere;
  context.scratch = io::join(context.scratch, "count");
  int64_t records = 0;
  Hasher unused;
  for (const InputFile& input : inputs_) {
    const std::unique_ptr<Source> source = open_source(input, context);
    while (const int64_t count = source->read(1 << 16, unused).records) {
      heartbeat();
      records += count;
    }
  }
  return records;
}

}  // namespace shardsmith
