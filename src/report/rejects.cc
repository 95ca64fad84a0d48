#include <arrow/buffer.h>

#include <algorithm>
#include <map>

#include "base/json.h"
#include "base/units.h"
#include "dataset/dataset_folder.h"
#include "io/file_bytes.h"
#include "report/plots.h"
#include "report/sections.h"

namespace shardsmith::report {
namespace {

struct Reason {
  int64_t count = 0;
  std::string example;
};

// The whole of a small file, or windows spread over a large one.
std::vector<io::ByteRange> windows_of(int64_t size) {
  constexpr int64_t kWindows = 64;
  constexpr int64_t kWindowBytes = 256 << 10;
  if (size <= kWindows * kWindowBytes) return {{0, size}};
  std::vector<io::ByteRange> windows(kWindows);
  for (int64_t i = 0; i < kWindows; ++i) windows[i] = {size / kWindows * i, kWindowBytes};
  return windows;
}

// A line that a window cuts is not JSON, and is passed over.
void count_reasons(std::string_view lines, std::map<std::string, Reason>& reasons) {
  for (size_t end = 0; (end = lines.find('\n')) != std::string_view::npos;
       lines.remove_prefix(end + 1)) {
    const Json reject = parse_json_or_null(lines.substr(0, end));
    const auto part = [&](const char* key) {
      const auto value = reject.find(key);
      if (value == reject.end() || !value->is_primitive()) return std::string();
      return value->is_string() ? value->get<std::string>() : dump(*value);
    };
    if (part("kind").empty()) continue;
    if (Reason& reason = reasons[part("kind")]; reason.count++ == 0) {
      reason.example = fmt::format("{}:{}: {}{}{}", part("file"), part("line"), part("path"),
                                   part("path").empty() ? "" : ": ", part("reason"));
    }
  }
}

}  // namespace

Html rejects_section(const Subject& subject, const std::string& path) {
  const int64_t total = subject.info().rejected;
  if (subject.info().recipe.empty()) return {};
  if (total == 0) return section("Rejects", note("No row was rejected."));
  std::map<std::string, Reason> by_kind;
  if (const std::string file = DatasetFolder(path).file(kRejectsFile); io::exists(file)) {
    const io::FileBytes bytes(file);
    for (const BufferPtr& window : bytes.read(windows_of(bytes.size()))) {
      count_reasons(std::string_view(*window), by_kind);
    }
  }
  std::vector<std::pair<std::string, Reason>> reasons(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(reasons, std::greater(), [](auto& entry) { return entry.second.count; });
  int64_t seen = 0;
  for (const auto& [kind, reason] : reasons) seen += reason.count;
  const std::string all = format_count(total, "rejected row");
  if (seen == 0)
    return section("Rejects", note(fmt::format("{} does not list the {}.", kRejectsFile, all)));

  std::vector<std::vector<Html>> rows;
  for (const auto& [kind, reason] : reasons) {
    const double share = static_cast<double>(reason.count) / static_cast<double>(seen);
    rows.push_back(
        {kind, (seen == total ? "" : "about ") + count_label(share * static_cast<double>(total)),
         share_bar(share), Html(reason.example, 300)});
  }
  Html contents =
      note(seen == total ? fmt::format("{} lists the {}.", kRejectsFile, all)
                         : fmt::format("From a sample of {} of the {}.", format_count(seen), all));
  return section("Rejects", contents += table({"Reason", "#Rows", "Share", "Example"}, rows));
}

}  // namespace shardsmith::report
