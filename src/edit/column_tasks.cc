#include "edit/column_tasks.h"

#include <arrow/table.h>

#include <algorithm>
#include <numeric>

#include "base/json.h"
#include "base/text.h"
#include "columns/blobs.h"
#include "columns/conform.h"
#include "columns/features.h"
#include "columns/widen.h"
#include "dataset/views/views.h"
#include "edit/rewrite.h"

namespace shardsmith {
namespace {

std::vector<int64_t> rows_without_values(const Dataset& columns) {
  std::vector<int64_t> rows;
  scan_rows(columns, [&](int64_t first, const BatchPtr& batch) {
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (!has_value(*batch, row)) rows.push_back(first + row);
    }
  });
  return rows;
}

class ColumnTask {
 public:
  ColumnTask(const Draft& draft, const ColumnPlan& plan, size_t shard, const ColumnSource& source,
             const std::function<void(int64_t)>& on_rows)
      : draft_(draft),
        plan_(plan),
        rows_(draft.rows_of(shard)),
        source_(source),
        on_rows_(on_rows),
        work_(draft.work.shared_as(plan.id)),
        writer_(work_, draft.base.format, fmt::format("new{:06}", shard)) {}

  Receipt compute_all() {
    Receipt receipt;
    for (int64_t first = 0; first < rows_.size(); heartbeat()) {
      std::vector<int64_t> some(std::min(plan_.batch_size, rows_.size() - first));
      std::iota(some.begin(), some.end(), first);
      const std::shared_ptr<arrow::Table> made = source_(some);
      const SchemaPtr schema = side_schema(made->schema());
      if (first == 0 && has_values_already(schema->field_names())) return {.schema = schema};
      receipt.schema =
          receipt.schema ? unify(receipt.schema, schema, "the function's result") : schema;
      // The function may fill the same memory again.
      writer_.write(conform(conform(as_batch(made), schema), receipt.schema));
      first += std::ssize(some);
      on_rows_(std::ssize(some));
    }
    return finish(std::move(receipt), 0);
  }

  Receipt fill() {
    const Dataset own = rows_.select_columns(plan_.filled);
    const std::vector<int64_t> empty = rows_without_values(own);
    if (empty.empty()) return {};
    const SchemaPtr schema = side_schema(own.schema());
    for (int64_t first = 0; first < rows_.size(); heartbeat()) {
      const int64_t end = first + std::min(plan_.batch_size, rows_.size() - first);
      std::vector<int64_t> some(std::ranges::lower_bound(empty, first),
                                std::ranges::lower_bound(empty, end));
      BatchPtr batch = conform(as_batch(own.slice(first, end)), schema);
      if (!some.empty()) {
        const std::shared_ptr<arrow::Table> made = source_(some);
        for (const std::string& name : made->ColumnNames()) {
          if (schema->GetFieldIndex(name) < 0)
            fail<DataError>("the function gave '{}' for some rows only", printable(name));
        }
        for (int64_t& row : some) row -= first;
        batch = with_values(batch, some, *made);
      }
      writer_.write(batch);
      on_rows_(end - std::exchange(first, end));
    }
    return finish({.schema = schema}, rows_.size() - std::ssize(empty));
  }

 private:
  bool has_values_already(const std::vector<std::string>& names) const {
    return were_added(draft_, names) &&
           std::ssize(rows_without_values(rows_.select_columns(names))) < rows_.size();
  }

  Receipt finish(Receipt receipt, int64_t filled_before) {
    receipt.shards = writer_.finish();
    receipt.tallies = {{kFilledRows, writer_.filled()},
                       {kNewRows, writer_.filled() - filled_before}};
    return receipt;
  }

  const Draft& draft_;
  const ColumnPlan& plan_;
  Dataset rows_;
  const ColumnSource& source_;
  const std::function<void(int64_t)>& on_rows_;
  WorkFolder work_;
  PartWriter writer_;
};

}  // namespace

std::optional<ColumnPlan> ColumnPlan::read(const WorkFolder& work) {
  if (!io::exists(work.file(kEditPlanFile))) return std::nullopt;
  try {
    const Json json = parse_json(io::read_file(work.file(kEditPlanFile)));
    return ColumnPlan{json.at("id"), json.at("inputs"),
                      std::max<int64_t>(json.at("batch_size").get<int64_t>(), 1),
                      json.at("filled")};
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

void ColumnPlan::write(const WorkFolder& work) const {
  work.replace(
      kEditPlanFile,
      dump({{"id", id}, {"inputs", inputs}, {"batch_size", batch_size}, {"filled", filled}}));
}

ColumnSource computed_columns(const Draft& draft, const ColumnPlan& plan, size_t shard,
                              const BatchFunction& function) {
  return [inputs = draft.rows_of(shard).select_columns(plan.inputs),
          &function](std::span<const int64_t> rows) {
    std::shared_ptr<arrow::Table> made = call_on_rows(function, inputs.take(rows));
    check(made->Validate(), "the function's result");
    return made;
  };
}

SchemaPtr side_schema(const SchemaPtr& given) {
  arrow::FieldVector fields = unpacked(given)->fields();
  if (fields.empty()) throw UsageError("the function gave no new column");
  for (FieldPtr& field : fields) {
    const std::string& name = field->name();
    if (given->GetAllFieldIndices(name).size() > 1)
      fail<UsageError>("two columns would be called '{}'", printable(name));
    if (refers_to_blobs(*field))
      fail<UsageError>("'{}' names arrays or samples, which only a pack can store",
                       printable(name));
    field = field->WithNullable(true);
  }
  return with_features_from(arrow::schema(std::move(fields)), *given, given->field_names());
}

bool were_added(const Draft& draft, const std::vector<std::string>& names) {
  std::vector<std::string> known;
  for (const std::string& name : names) {
    const std::optional<size_t> part = part_with(draft.base, name);
    if (part == 0 && std::ranges::count(draft.base.folded, name) == 0) {
      fail<UsageError>("the dataset has a column '{}' already. update changes its values.",
                       printable(name));
    }
    if (part) known.push_back(name);
  }
  if (!known.empty() && known.size() < names.size()) {
    fail<UsageError>(
        "the dataset has {} already, but not the other columns. Drop those first, or leave them "
        "out.",
        quoted_list(known));
  }
  return !known.empty();
}

Receipt run_column_task(const Draft& draft, const ColumnPlan& plan, size_t shard,
                        const ColumnSource& source, const std::function<void(int64_t)>& on_rows) {
  ColumnTask task(draft, plan, shard, source, on_rows);
  Receipt receipt = plan.filled.empty() ? task.compute_all() : task.fill();
  draft.work.shared_as(plan.id).write_receipt(static_cast<int64_t>(shard), receipt);
  return receipt;
}

int64_t run_column_tasks(const std::string& path, const BatchFunction& function,
                         const std::string& plan, std::span<const int64_t> tasks,
                         const EditOptions& options) {
  const ProgressMeter meter(true, options.on_progress);
  const ThreadBudget budget(options.threads);
  const DatasetFolder folder(path);
  const Draft draft(folder, folder.manifest());
  const std::optional<ColumnPlan> found = ColumnPlan::read(draft.work);
  if (!found || found->id != plan)
    fail<ConflictError>("the plan in {} was replaced or removed", folder.name());
  int64_t rows = 0;
  for (const int64_t task : tasks) {
    if (task < 0 || task >= std::ssize(draft.base.shards))
      fail<RangeError>("there is no task {}", task);
    if (draft.work.receipt(task)) continue;
    run_column_task(draft, *found, task, computed_columns(draft, *found, task, function),
                    [&](int64_t done) { rows += done; });
  }
  return rows;
}

}  // namespace shardsmith
