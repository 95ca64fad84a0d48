#include "pack/run.h"

#include <algorithm>
#include <utility>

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

using Emit = std::function<void(PlannedChunk)>;

void with_pipeline(const Recipe& recipe, Stager& stager, const SourceContext& context,
                   ProgressMeter& meter, int threads,
                   const std::function<void(Pipeline&, const Emit&)>& feed) {
  std::exception_ptr failure;
  {
    Pipeline pipeline(recipe, context, threads,
                      [&stager](const Output& output) { stager.add(output); });
    bool first = true;
    const auto emit = [&](PlannedChunk chunk) {
      if (std::exchange(first, false)) meter.skipped_fraction = chunk.fraction_before;
      pipeline.add(std::move(chunk));
    };
    failure = failure_of([&] { feed(pipeline, emit); });
    // A failure in the pipeline concerns earlier records than one in the planner.
    if (const auto earlier = failure_of([&] { pipeline.drain(); })) failure = earlier;
  }
  stager.sync();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

int64_t run_tasks(Planner& planner, const Recipe& recipe, const WorkFolder& work, Stager& stager,
                  const SourceContext& context, ProgressMeter& meter, int threads,
                  bool redo_rejects) {
  int64_t reused_rows = 0;
  with_pipeline(recipe, stager, context, meter, threads, [&](Pipeline& pipeline, const Emit& emit) {
    for (int64_t task = 0;; ++task) {
      if (std::optional<Receipt> receipt = work.receipt(task);
          receipt && !(redo_rejects && receipt->rejects.rows > 0)) {
        planner.replay(receipt->spans);
        for (const ShardEntry& shard : receipt->shards) reused_rows += shard.rows;
        pipeline.then([&stager, reused = std::move(*receipt)] { stager.reuse_task(reused); });
        continue;
      }
      work.remove_receipt(task);
      std::vector<TaskSpan> spans = planner.cut_task(emit);
      if (spans.empty()) return;
      pipeline.then([&stager, &recipe, spans = std::move(spans)] {
        stager.end_task(spans, recipe.end_task());
      });
    }
  });
  return reused_rows;
}

void run_chosen_tasks(Planner& planner, std::span<const Task> planned,
                      std::span<const int64_t> chosen, const Recipe& recipe, Stager& stager,
                      const SourceContext& context, ProgressMeter& meter, int threads) {
  with_pipeline(recipe, stager, context, meter, threads, [&](Pipeline& pipeline, const Emit& emit) {
    for (const int64_t task : chosen) {
      planner.pass_to(planned, task);
      pipeline.then([&stager, task] { stager.start_task(task); });
      if (planner.cut_task(emit) != planned[task]) {
        throw InputChanged(
            fmt::format("the inputs have changed since they were planned: task {} has other rows",
                        task),
            false);
      }
      pipeline.then([&stager, &recipe, &spans = planned[task]] {
        stager.end_task(spans, recipe.end_task());
      });
    }
  });
}

std::optional<int64_t> count_records(std::span<const InputFile> inputs, SourceContext context) {
  constexpr int64_t kMostBytes = int64_t{16} << 30;
  int64_t bytes = 0;
  for (const InputFile& input : inputs) bytes += input.bytes;
  if (bytes > kMostBytes || std::ranges::any_of(inputs, &InputFile::is_one_pass)) {
    return std::nullopt;
  }
  Warnings said_elsewhere;
  context.warnings = &said_elsewhere;
  context.scratch = io::join(context.scratch, "count");
  int64_t records = 0;
  Hasher unused;
  for (const InputFile& input : inputs) {
    const std::unique_ptr<Source> source = open_source(input, context);
    while (const int64_t count = source->read(1 << 16, unused).records) {
      heartbeat();
      records += count;
    }
  }
  return records;
}

}  // namespace shardsmith
