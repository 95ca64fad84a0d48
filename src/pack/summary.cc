#include "base/units.h"
#include "dataset/dataset_folder.h"
#include "dataset/manifest_json.h"
#include "dataset/plan_status.h"
#include "pack/reject_limit.h"
#include "shardsmith/pack.h"

namespace shardsmith {

std::string PackSummary::to_text() const {
  if (plan)
    return fmt::format("Planned {} in {}: {}\n", path, format_duration(seconds),
                       shardsmith::to_text(*plan));
  const std::string contents = fmt::format("{}{} in {}, {}", format_count(rows, "row"),
                                           tokens ? " and " + format_count(*tokens, "token") : "",
                                           format_count(shards, "shard"), format_size(bytes));
  std::string text;
  if (!changed) {
    text = fmt::format("{} is up to date: {}\n", path, contents);
  } else if (added < rows) {
    text = fmt::format("Added {} to {} in {}. It now has {}\n", format_count(added, "row"), path,
                       format_duration(seconds), contents);
  } else {
    text = fmt::format("Packed {} into {} in {}\n", contents, path, format_duration(seconds));
  }
  if (resumed > 0) text += fmt::format("  resumed after {}\n", format_count(resumed, "row"));
  for (const auto& [split, count] : splits) {
    text += fmt::format("  {}: {}\n", split, format_count(count, "row"));
  }
  if (rejected > 0) {
    int64_t now = 0;
    for (const auto& [kind, count] : reject_kinds) now += count;
    const std::string kinds = now == 0 ? ""
                                       : fmt::format(" ({}{})", now < rejected ? "this time " : "",
                                                     describe_kinds(reject_kinds));
    text += fmt::format("  rejected: {}{}; see {}\n", format_count(rejected, "row"), kinds,
                        io::join(path, kRejectsFile));
  }
  return text;
}

std::string PackSummary::to_json() const {
  Json json = {{"path", path},
               {"rows", rows},
               {"rejected", rejected},
               {"shards", shards},
               {"bytes", bytes},
               {"splits", splits},
               {"dataset_hash", dataset_hash},
               {"changed", changed},
               {"added", added},
               {"resumed", resumed},
               {"reject_kinds", reject_kinds},
               {"warnings", warnings},
               {"seconds", seconds},
               {"tokens", tokens ? Json(*tokens) : Json()}};
  if (plan) json.update({{"tasks", plan->tasks}, {"tasks_left", plan->left}});
  return dump(json) + "\n";
}

}  // namespace shardsmith
