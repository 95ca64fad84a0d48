// Dataset::stats. Rows are cut into jobs by the data alone, and their summaries are joined in
// order, so the threads change no digit.

#include <algorithm>
#include <deque>

#include "base/ordered_queue.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "columns/features.h"
#include "columns/gather.h"
#include "dataset/arrays/summaries.h"
#include "dataset/arrays/tensor_columns.h"
#include "dataset/views/views.h"

namespace shardsmith {
namespace {

struct Subjects {
  std::vector<std::string> columns;
  /// Of samples. Unset stands for each one's coordinates and solutions.
  std::optional<std::vector<std::string>> fields = std::vector<std::string>();
};

Subjects usual_subjects(const arrow::Schema& schema) {
  Subjects subjects;
  for (const FieldPtr& field : schema.fields()) {
    if (holds_samples(*field)) subjects.fields.reset();
    if (holds_arrays(*field) || (holds_windows(*field) && holds_numbers(*field->type())))
      subjects.columns.push_back(field->name());
  }
  if (!subjects.columns.empty() || !subjects.fields) return subjects;
  const auto classes = class_names_in(schema);
  for (const FieldPtr& field : schema.fields()) {
    if (holds_numbers(*field->type()) && !classes.contains(field->name()))
      subjects.columns.push_back(field->name());
  }
  if (subjects.columns.empty()) throw UsageError("no column holds numbers");
  return subjects;
}

Subjects named_subjects(const Dataset& rows, const std::vector<std::string>& names) {
  Subjects subjects;
  std::vector<std::string> fields;
  bool has_all_fields = false;
  for (auto name = names.begin(); name != names.end(); ++name) {
    if (std::find(names.begin(), name, *name) != name) continue;
    if (rows.schema()->GetFieldIndex(*name) < 0 && find_sample_column(*rows.schema()) >= 0) {
      fields.push_back(*name);
      continue;
    }
    const FieldPtr field = rows.select_columns({*name}).schema()->field(0);
    if (holds_samples(*field)) {
      has_all_fields = true;
    } else if (holds_arrays(*field) || holds_numbers(*field->type())) {
      subjects.columns.push_back(*name);
    } else {
      fail<UsageError>("the column '{}' does not hold numbers", printable(*name));
    }
  }
  if (has_all_fields && !fields.empty())
    throw UsageError("name the column of samples, or some of its fields, but not both");
  subjects.fields = has_all_fields ? std::nullopt : std::optional(std::move(fields));
  return subjects;
}

class StatsPass {
 public:
  StatsPass(const Dataset& rows, Subjects subjects, const std::optional<AxisName>& axis)
      : rows_(rows), subjects_(std::move(subjects)), axis_(axis) {
    for (const std::string& name : subjects_.columns) {
      totals_.push_back({name});
      arrays_.emplace_back(name, axis);
    }
  }

  std::vector<Summary> run() {
    std::vector<std::string> names = subjects_.columns;
    const int samples = find_sample_column(*rows_.schema());
    if (!subjects_.fields || !subjects_.fields->empty())
      names.push_back(rows_.schema()->field(samples)->name());
    const int64_t threads = thread_count(0);
    OrderedQueue queue({.threads = 0, .most_jobs = 8 * threads, .most_bytes = threads * (8 << 20)});
    scan_rows(rows_.select_columns(names), [&](int64_t first, const BatchPtr& batch) {
      for (int column = 0; column < batch->num_columns(); ++column)
        push_column(queue, *batch, column, first);
    });
    queue.drain();
    for (size_t i = 0; i < arrays_.size(); ++i) arrays_[i].add_warnings(totals_[i]);
    return std::move(totals_);
  }

 private:
  void push_column(OrderedQueue& queue, const arrow::RecordBatch& batch, int column,
                   int64_t first) {
    constexpr int64_t kJobBytes = 1 << 20;
    const FieldPtr field = batch.schema()->field(column);
    const DataPtr data = batch.column_data(column);
    const int64_t bytes = weigh({data.get(), 0, data->length}) / 8;
    const int64_t each =
        refers_to_blobs(*field) ? 1 : divide_up(data->length, (bytes / kJobBytes) + 1);
    for (int64_t start = 0; start < data->length; start += each) {
      const int64_t count = std::min(each, data->length - start);
      queue.push(bytes / data->length * count, [=, this]() -> OrderedQueue::Delivery {
        int64_t row = start;
        std::vector<Summary> found;
        naming_row(row, first,
                   [&] { found = summarize(*field, column, {data.get(), start, count}, row); });
        return [this, start, first, found = std::move(found)] {
          naming_row(start, first,
                     [&] { std::ranges::for_each(found, [&](auto& one) { add(one); }); });
        };
      });
    }
  }

  // `row` follows the work.
  std::vector<Summary> summarize(const arrow::Field& field, int column, const Run& rows,
                                 int64_t& row) {
    if (!refers_to_blobs(field)) return {{field.name(), summarize_column(field, rows, axis_, row)}};
    if (!is_valid(*rows.array, rows.start)) return {};
    if (holds_arrays(field)) return {{field.name(), arrays_[column].summarize(*rows.array, row)}};
    return summarize_fields(samples_, *rows.array, row, subjects_.fields, axis_);
  }

  void naming_row(const int64_t& row, int64_t first, const std::function<void()>& work) const {
    try {
      work();
    } catch (const DataError& error) {
      fail<DataError>("{}: {}", rows_.place_of(first + row), error.what());
    }
  }

  void add(const Summary& part) {
    auto total = std::ranges::find(totals_, part.name, &Summary::name);
    if (total == totals_.end()) total = totals_.insert(total, {part.name});
    try {
      total->moments.add(part.moments);
    } catch (const DataError& error) {
      fail<DataError>("'{}': {}. Name the columns that have that axis.", printable(part.name),
                      error.what());
    }
  }

  const Dataset& rows_;
  Subjects subjects_;
  std::optional<AxisName> axis_;
  SampleReader samples_;
  /// One for each of the subjects' columns, as the first of the totals are.
  std::deque<ArraySummarizer> arrays_;
  std::vector<Summary> totals_;
};

}  // namespace

Stats Dataset::stats(const std::optional<std::vector<std::string>>& columns,
                     const std::optional<AxisName>& axis) const {
  const ThreadBudget budget(0);
  const Subjects subjects = columns ? named_subjects(*this, *columns) : usual_subjects(*schema_);
  std::vector<Summary> totals = StatsPass(*this, subjects, axis).run();
  for (const std::string& field : subjects.fields.value_or(std::vector<std::string>())) {
    if (std::ranges::count(totals, field, &Summary::name) > 0) continue;
    if (size() > 0) {
      fail<UsageError>("there is no column '{}', and no sample has such a field", printable(field));
    }
    totals.push_back({field});
  }
  const auto has_axis = [](const Summary& one) { return one.moments.axis.has_value(); };
  if (axis && size() > 0 && std::ranges::none_of(totals, has_axis))
    fail<UsageError>("no row's array has an axis {}", axis_text(*axis));
  Stats result;
  for (Summary& total : totals) {
    result.emplace_back(total.name, total.moments.stats()).second.warnings =
        std::move(total.warnings);
  }
  return result;
}

}  // namespace shardsmith
