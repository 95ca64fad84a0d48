#include "pack/pipeline.h"

#include <arrow/type_traits.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <utility>

#include "base/hash.h"
#include "base/text.h"
#include "columns/features.h"
#include "columns/type_names.h"
#include "pack/expand_json.h"

namespace shardsmith {
namespace {

bool is_hex_digest(std::string_view id) {
  return (id.size() == 32 || id.size() == 40 || id.size() == 64) &&
         id.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

std::string_view split_of(std::string_view id, double validation, double test) {
  uint32_t lead = 0;
  if (is_hex_digest(id)) {
    std::from_chars(&id[0], &id[8], lead, 16);
  } else {
    const auto digest = sha256(id);
    for (size_t i = 0; i < sizeof lead; ++i) lead = lead << 8 | digest[i];
  }
  const double place = lead / double{0xFFFFFFFF};
  if (place < test) return "test";
  return place < test + validation ? "validation" : "train";
}

// From each split to the positions of its rows.
using Members = std::map<std::string_view, std::vector<int64_t>>;

std::vector<Rows> deal(const Rows& rows, Members members) {
  std::vector<Rows> dealt;
  for (auto& [split, chosen] : members) {
    const BatchPtr batch =
        chosen.size() == rows.lines.size() ? rows.batch : take_rows(*rows.batch, chosen);
    for (int64_t& row : chosen) row = rows.lines[row];
    dealt.push_back({.batch = batch, .lines = std::move(chosen), .split = std::string(split)});
  }
  return dealt;
}

}  // namespace

Pipeline::Pipeline(const Recipe& recipe, const SourceContext& context, int threads,
                   std::function<void(const Output&)> sink)
    : recipe_(recipe),
      settings_(context.settings),
      warnings_(*context.warnings),
      named_files_(context),
      sink_(std::move(sink)),
      steps_(
          {threads, 4 * (int64_t{threads} + 2), std::min<int64_t>(threads + 2, 12) * kBatchBytes}),
      chunks_({threads, std::min<int64_t>(threads + 1, 32),
               std::min<int64_t>(threads + 1, 8) * kChunkBytes}) {}

Pipeline::~Pipeline() { steps_.stop(); }

// --validation and --test draw from train, unless the input is to be all train.
void Pipeline::add_split(Rows rows, bool starts_input, Output& output) const {
  const InputFile& input = *output.input;
  if (rows.split.empty()) rows.split = "train";
  if (!is_split_name(rows.split)) {
    fail<DataError>(
        "{} has a split '{}', which is not a name of letters, digits and underscores, other than "
        "'all'. Choose one for all its rows with --split.",
        input.name, printable(rows.split));
  }
  if (!input.split.empty() || rows.split != "train" || settings_.validation + settings_.test == 0) {
    output.splits.push_back(std::move(rows));
    return;
  }
  const std::string column = recipe_.id_column(settings_.id_column);
  const std::vector<std::string> names = rows.batch->schema()->field_names();
  const std::optional<size_t> position = find_name(names, column);
  if (starts_input && !position) {
    fail<DataError>("{} has no column '{}' to choose splits by.{} Name one of {} with --id-column.",
                    input.name, printable(column), did_you_mean(column, names), quoted_list(names));
  }
  const DataPtr ids = position ? rows.batch->column_data()[*position] : nullptr;
  if (ids && arrow::is_nested(storage_of(ids->type)->id())) {
    fail<DataError>("--id-column: '{}' is {}, not text or a number", printable(column),
                    type_name(*ids->type));
  }
  Members members;
  for (int64_t row = 0; row < std::ssize(rows.lines); ++row) {
    const std::string id = ids && is_valid(*ids, row) ? id_text(*ids, row) : "";
    if (!id.empty() || recipe_.takes_empty_ids()) {
      members[split_of(id, settings_.validation, settings_.test)].push_back(row);
    } else {
      output.rejects.push_back(
          {rows.lines[row], "no id", fmt::format("it has no '{}' to choose its split by", column)});
    }
  }
  std::ranges::move(deal(rows, std::move(members)), std::back_inserter(output.splits));
}

Output Pipeline::finish(Rows rows, const InputFile& input, bool starts_input,
                        const RowSplits& splits) const {
  Output output{.input = &input,
                .rejects = std::exchange(rows.rejects, {}),
                .tallies = std::exchange(rows.tallies, {})};
  // Paths give splits only to an input that has none.
  Members members;
  for (int64_t row = 0; !splits.empty() && row < std::ssize(rows.lines); ++row) {
    members[splits.at(rows.lines[row])].push_back(row);
  }
  if (!members.empty()) {
    for (Rows& part : deal(rows, std::move(members)))
      add_split(std::move(part), starts_input, output);
  } else if (!rows.lines.empty()) {
    if (!input.split.empty()) rows.split = input.split;
    add_split(std::move(rows), starts_input, output);
  }
  for (Rows& dealt : output.splits) dealt.batch = recipe_.finish(dealt.batch, dealt.split);
  std::ranges::stable_sort(output.rejects, {}, &Reject::line);
  return output;
}

std::vector<Pipeline::Job> Pipeline::prepare(const PlannedChunk& planned) const {
  const InputFile& input = *planned.input;
  const bool starts_input = planned.starts_input;
  Rows rows = planned.chunk.decode();
  expand_json(rows, input, settings_, starts_input);
  named_files_.check(rows, input);
  const auto splits =
      std::make_shared<const RowSplits>(place_rows(rows, input, settings_, warnings_));
  apply_column_types(rows, settings_, input.name);
  const SchemaPtr source = rows.batch ? rows.batch->schema() : nullptr;
  std::vector<Step> steps = recipe_.prepare(rows, input, starts_input);
  if (steps.empty()) steps.push_back({0, 0, [] { return Rows(); }});
  steps.back().last_line = INT64_MAX;

  std::ranges::stable_sort(rows.rejects, {}, &Reject::line);
  auto unclaimed = rows.rejects.begin();
  std::vector<Job> jobs;
  for (Step& step : steps) {
    const auto end =
        std::ranges::upper_bound(unclaimed, rows.rejects.end(), step.last_line, {}, &Reject::line);
    const std::vector<Reject> earlier(std::exchange(unclaimed, end), end);
    const double share = static_cast<double>(jobs.size() + 1) / static_cast<double>(steps.size());
    const double fraction = planned.fraction_after < 0
                                ? -1
                                : std::lerp(planned.fraction_before, planned.fraction_after, share);
    const auto complete = [=, this, &input](Rows result) {
      result.rejects.insert(result.rejects.end(), earlier.begin(), earlier.end());
      if (result.batch && source && source->HasMetadata()) {
        const SchemaPtr schema = with_metadata_of(result.batch->schema(), *source);
        result.batch = result.batch->ReplaceSchemaMetadata(schema->metadata());
      }
      Output output = finish(std::move(result), input, starts_input, *splits);
      output.fraction = fraction;
      return output;
    };
    jobs.push_back({step.bytes, [complete, run = std::move(step.run)] {
                      Rows result = run();
                      if (!result.in_order) return complete(std::move(result));
                      return Output{.in_order = [complete, rest = std::move(result.in_order)] {
                        return complete(rest());
                      }};
                    }});
  }
  return jobs;
}

void Pipeline::dispatch(std::vector<Job>& jobs) {
  for (Job& job : jobs) {
    steps_.push(job.bytes, [this, run = std::move(job.run)] {
      return [this, output = run()] { output.in_order ? sink_(output.in_order()) : sink_(output); };
    });
  }
}

void Pipeline::add(PlannedChunk planned) {
  const int64_t bytes = planned.chunk.bytes;
  chunks_.push(bytes, [this, planned = std::move(planned)]() -> OrderedQueue::Delivery {
    try {
      return [this, jobs = prepare(planned)]() mutable { dispatch(jobs); };
    } catch (...) {
      // It must wait for the steps of earlier chunks.
      return [this, failure = std::current_exception()] {
        steps_.drain();
        std::rethrow_exception(failure);
      };
    }
  });
  // Nothing else would do the work while this thread waits for more input.
  if (ThreadBudget::allows_one_thread()) drain();
}

void Pipeline::then(std::function<void()> action) {
  chunks_.then([this, action = std::move(action)]() mutable { steps_.then(std::move(action)); });
  if (ThreadBudget::allows_one_thread()) drain();
}

void Pipeline::drain() {
  chunks_.drain();
  steps_.drain();
}

}  // namespace shardsmith
