#include "pack/reject_limit.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "base/units.h"

namespace shardsmith {
namespace {

// When this many records in a row are all bad, from the first, the cause is not in the records.
constexpr int64_t kHopelessStart = 1000;
constexpr size_t kExamples = 5;

}  // namespace

RejectLimit::RejectLimit(const std::optional<std::string>& max_rejects, CountRecords count_records)
    : is_default_(!max_rejects), count_records_(std::move(count_records)) {
  if (!max_rejects) return;
  text_ = trim(*max_rejects);
  const bool is_share = text_.ends_with('%');
  count_ = is_share ? 0 : parse_number<int64_t>(text_).value_or(-1);
  percent_ = is_share ? parse_number<double>(text_.substr(0, text_.size() - 1)).value_or(-1) : 0;
  if (!(count_ >= 0 && percent_ >= 0 && percent_ <= 100)) {
    fail<UsageError>("--max-rejects: '{}' is not a count such as 100 or a share such as 5%",
                     printable(text_));
  }
}

int64_t RejectLimit::allowed(int64_t records) const {
  // The small addition keeps 0.29% of 10,000 from rounding down to 28.
  return std::max(count_,
                  static_cast<int64_t>((percent_ * static_cast<double>(records) / 100) + 1e-6));
}

void RejectLimit::add(int64_t rows, const std::vector<Reject>& rejects, const std::string& input) {
  rows_ += rows;
  for (const Reject& reject : rejects) {
    ++rejected_;
    ++kinds_[std::string(reject.kind)];
    if (examples_.size() == kExamples) continue;
    examples_.push_back(fmt::format("{}:{}: {}{}{}", input, reject.line, printable(reject.path),
                                    reject.path.empty() ? "" : ": ", printable(reject.reason)));
  }
}

void RejectLimit::add(int64_t rows, const std::map<std::string, int64_t>& reject_kinds) {
  rows_ += rows;
  for (const auto& [kind, count] : reject_kinds) {
    rejected_ += count;
    kinds_[kind] += count;
  }
}

void RejectLimit::check() {
  if (rejected_ <= allowed(rows_ + rejected_)) return;
  if (is_default_ && rows_ == 0 && rejected_ >= kHopelessStart) {
    stop(fmt::format("the first {} were all rejected", format_count(rejected_, "row")));
  }
  if (percent_ > 0 && !total_) total_ = count_records_().value_or(INT64_MAX / 128);
  if (rejected_ > allowed(total_.value_or(0))) check_at_end(true);
}

void RejectLimit::check_at_end(bool dataset_has_rows) const {
  if (rejected_ > allowed(rows_ + rejected_)) {
    stop(fmt::format("{} of the {} read were rejected, which is more than the limit of {}",
                     format_count(rejected_), format_count(rows_ + rejected_, "row"), text_));
  }
  if (rows_ == 0 && rejected_ > 0 && (is_default_ || !dataset_has_rows)) {
    stop("every row was rejected");
  }
}

void RejectLimit::stop(const std::string& lead) const {
  std::string message =
      fmt::format("{} ({}), so nothing was committed.", lead, describe_kinds(kinds_));
  for (const std::string& example : examples_) message += "\n  " + example;
  const auto missing = kinds_.find("missing");
  throw TooManyRejects(message, missing != kinds_.end() && 2 * missing->second > rejected_);
}

std::string describe_kinds(const std::map<std::string, int64_t>& kinds) {
  std::string text;
  for (const auto& [kind, count] : kinds) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", format_count(count), kind);
  }
  return text;
}

}  // namespace shardsmith
