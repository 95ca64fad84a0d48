// How far a planned pack has come, as its work folder shows it.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>

#include "shardsmith/inspect.h"

namespace shardsmith {

constexpr std::string_view kJobFile = "job.json";

inline std::string receipt_name(int64_t task) { return fmt::format("{:06}.receipt", task); }

std::optional<PlanStatus> plan_status(const std::string& work_folder);

/// Such as "5 of 9 tasks are left: 0-3, 7".
std::string to_text(const PlanStatus& status);

}  // namespace shardsmith
