#include "dataset/plan_status.h"

#include <algorithm>

#include "base/fail.h"
#include "base/json.h"
#include "base/units.h"
#include "io/folder.h"

namespace shardsmith {

std::optional<PlanStatus> plan_status(const std::string& work_folder) {
  const std::string path = io::join(work_folder, kJobFile);
  if (!io::is_file(path)) return std::nullopt;
  const Json head = parse_json_or_null(io::read_file(path));
  if (!head.contains("tasks") || !head["tasks"].is_number_unsigned() ||
      head["tasks"] > 100'000'000) {
    fail<DataError>("{} is damaged", path);
  }
  PlanStatus status{head["tasks"]};
  const std::vector<io::Entry> files = io::list(work_folder);
  for (int64_t task = 0; task < status.tasks; ++task) {
    if (!std::ranges::binary_search(files, receipt_name(task), {}, &io::Entry::name))
      status.left.push_back(task);
  }
  return status;
}

std::string to_text(const PlanStatus& status) {
  const std::vector<int64_t>& left = status.left;
  if (left.empty()) return fmt::format("none of {} is left", format_count(status.tasks, "task"));
  std::string text =
      fmt::format("{} of {} {} left: ", format_count(std::ssize(left)),
                  format_count(status.tasks, "task"), left.size() == 1 ? "is" : "are");
  for (size_t first = 0, runs = 0; first < left.size(); ++runs) {
    if (runs == 20) return text + ", ...";
    size_t last = first;
    while (last + 1 < left.size() && left[last + 1] == left[last] + 1) ++last;
    text += fmt::format("{}{}", runs > 0 ? ", " : "", left[first]);
    if (last > first) text += fmt::format("-{}", left[last]);
    first = last + 1;
  }
  return text;
}

}  // namespace shardsmith
