#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pack/stager.h"

namespace shardsmith {

/// Stages every task that lacks a receipt, and checks the records of the others. With
/// `redo_rejects`, a task that rejected rows is run again. Returns how many rows were reused.
/// If an input fails, the tasks before the failure are still made durable.
int64_t run_tasks(Planner& planner, const Recipe& recipe, const WorkFolder& work, Stager& stager,
                  const SourceContext& context, ProgressMeter& meter, int threads,
                  bool redo_rejects);

/// Stages some of the planned tasks, in ascending order. Throws InputChanged.
void run_chosen_tasks(Planner& planner, std::span<const Task> planned,
                      std::span<const int64_t> chosen, const Recipe& recipe, Stager& stager,
                      const SourceContext& context, ProgressMeter& meter, int threads);

/// How many records the inputs have, unless that would take long or use one up.
std::optional<int64_t> count_records(std::span<const InputFile> inputs, SourceContext context);

}  // namespace shardsmith
