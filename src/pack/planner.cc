#include "pack/planner.h"

#include <algorithm>

#include "base/heartbeat.h"
#include "base/units.h"

namespace shardsmith {
namespace {

constexpr int64_t kChunkRecords = 16'384;

// A task ends at a shard's rows, or at this many shards' bytes: the last shard of each is short.
constexpr int64_t kShardsPerTask = 4;

int64_t weight_of(const InputFile& input) { return std::max<int64_t>(input.bytes, 1); }

}  // namespace

Planner::Planner(std::span<const InputFile> inputs, std::span<const InputEntry> entries,
                 const SourceContext& context, RecordRange range)
    : inputs_(inputs), entries_(entries), context_(context), range_(range) {
  for (const InputFile& input : inputs) total_bytes_ += weight_of(input);
}

// Reads past some records. Returns false at the end of the input.
bool Planner::skip(int64_t max_records, Hasher& digest) {
  Chunk chunk = read(max_records, digest);
  while (chunk.partial) chunk = read(max_records, digest);
  return chunk.records > 0;
}

Chunk Planner::read(int64_t max_records, Hasher& digest) {
  heartbeat();
  if (!source_) source_ = open_source(inputs_[input_], context_);
  Chunk chunk = source_->read(std::min(max_records, kChunkRecords), digest);
  position_ += chunk.records;
  return chunk;
}

void Planner::next_input() {
  bytes_before_ += weight_of(inputs_[input_++]);
  source_.reset();
  position_ = 0;
  next_committed_ = 0;
}

void Planner::check(const Span& span, bool committed) {
  const std::string& name = inputs_[input_].name;
  const int64_t end = span.first + span.records;
  Hasher digest;
  const bool in_step = position_ == span.first;
  while (in_step && position_ < end && skip(end - position_, digest)) {
  }
  if (in_step && position_ == end && digest.hex() == span.digest) return;
  if (position_ < end) {
    throw InputChanged(
        fmt::format("{} has changed: it has {}, and had at least {} when it was packed", name,
                    format_count(position_, "row"), format_count(end)),
        committed);
  }
  throw InputChanged(
      fmt::format("{} has changed: its rows {} to {} differ from those that were packed", name,
                  format_count(span.first + 1), format_count(end)),
      committed);
}

// Moves on to the current input's next record that is wanted and not in the dataset, and returns
// how many such records may follow each other from there.
int64_t Planner::seek() {
  const std::vector<Span>& committed = entries_[input_].spans;
  while (true) {
    const Span* const next =
        next_committed_ < committed.size() ? &committed[next_committed_] : nullptr;
    const int64_t barrier = next != nullptr ? next->first : RecordRange().end;
    if (position_ >= range_.begin && position_ < std::min(barrier, range_.end)) {
      return std::min(barrier, range_.end) - position_;
    }
    if (next == nullptr && position_ >= range_.end) return 0;
    const int64_t goal = position_ < range_.begin ? std::min(barrier, range_.begin) : barrier;
    Hasher unwanted;
    if (position_ < goal && skip(goal - position_, unwanted)) continue;
    if (next == nullptr) return 0;
    check(*next, true);
    ++next_committed_;
  }
}

Task Planner::cut_task(const Emit& emit) {
  Task task;
  int64_t records_left = context_.settings.shard_rows;
  int64_t bytes_left =
      kShardsPerTask * std::min(context_.settings.shard_size, INT64_MAX / kShardsPerTask);
  while (input_ < inputs_.size() && records_left > 0 && bytes_left > 0) {
    const int64_t available = seek();
    const int64_t first = position_;
    const int64_t end = first + std::min(available, records_left);
    Hasher digest;
    bool ended = available == 0;
    bool is_within_record = false;
    while (position_ < end && (bytes_left > 0 || is_within_record) && !ended) {
      const bool starts_input = position_ == range_.begin;
      const double before = fraction();
      Chunk chunk = read(end - position_, digest);
      is_within_record = chunk.partial;
      ended = chunk.records == 0 && !is_within_record;
      bytes_left -= chunk.bytes;
      if (!ended) emit({std::move(chunk), &inputs_[input_], starts_input, before, fraction()});
    }
    records_left -= position_ - first;
    if (position_ > first) task.push_back({input_, {first, position_ - first, digest.hex()}});
    if (!ended) continue;
    if (next_committed_ < entries_[input_].spans.size()) {
      check(entries_[input_].spans[next_committed_], true);
    }
    next_input();
  }
  return task;
}

void Planner::replay(std::span<const TaskSpan> task) {
  for (const auto& [input, span] : task) {
    for (Hasher unused; input_ < std::min(input, inputs_.size()); next_input()) {
      if (seek() > 0 && skip(1, unused)) {
        throw InputChanged(
            fmt::format("{} has changed: it has grown since it was packed", inputs_[input_].name),
            false);
      }
    }
    if (input_ != input || input_ == inputs_.size()) {
      throw InputChanged("the inputs have changed", false);
    }
    seek();
    check(span, false);
  }
}

void Planner::pass_to(std::span<const Task> tasks, size_t task) {
  const size_t input = tasks[task].at(0).input;
  while (input_ < std::min(input, inputs_.size())) next_input();
  if (input_ != input || input_ == inputs_.size())
    throw InputChanged("the inputs have changed", false);
  if (!source_) source_ = open_source(inputs_[input_], context_);
  if (const int64_t start = tasks[task][0].span.first; source_->jump_to(start)) {
    const std::vector<Span>& committed = entries_[input_].spans;
    position_ = start;
    next_committed_ =
        std::ranges::lower_bound(committed, start, {}, &Span::first) - committed.begin();
    return;
  }
  const auto is_ahead = [&](const TaskSpan& part) {
    return part.input == input && part.span.first >= position_;
  };
  size_t first = task;
  while (first > 0 && std::ranges::any_of(tasks[first - 1], is_ahead)) --first;
  for (const Task& earlier : tasks.subspan(first, task - first)) {
    for (const TaskSpan& part : earlier) {
      if (!is_ahead(part)) continue;
      seek();
      check(part.span, false);
    }
  }
}

const InputFile* Planner::find_new_record() {
  for (Hasher unused; input_ < inputs_.size(); next_input()) {
    if (seek() > 0 && skip(1, unused)) return &inputs_[input_];
  }
  return nullptr;
}

double Planner::fraction() const {
  const double within = source_ ? source_->fraction() : 0;
  if (within < 0) return -1;
  const double bytes =
      input_ < inputs_.size() ? within * static_cast<double>(weight_of(inputs_[input_])) : 0;
  return (static_cast<double>(bytes_before_) + bytes) / static_cast<double>(total_bytes_);
}

}  // namespace shardsmith
