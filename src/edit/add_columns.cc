// Planning the tasks of add_columns, and committing what they have staged.

#include <arrow/table.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "base/units.h"
#include "columns/conform.h"
#include "columns/widen.h"
#include "dataset/shard_store.h"
#include "dataset/views/views.h"
#include "edit/column_tasks.h"
#include "edit/given_table.h"
#include "edit/rewrite.h"
#include "pack/commit.h"

namespace shardsmith {
namespace {

class ColumnAdder {
 public:
  using Sources = std::function<ColumnSource(size_t)>;
  using Elsewhere = decltype(ComputeOptions::executor);

  /// Without an id in the plan, its work is of no use to another call.
  ColumnAdder(Edit& edit, ColumnPlan plan, Sources sources, Elsewhere elsewhere)
      : edit_(edit),
        plan_(std::move(plan)),
        sources_(std::move(sources)),
        elsewhere_(std::move(elsewhere)) {
    const std::optional<ColumnPlan> earlier = ColumnPlan::read(draft_.work);
    if (plan_.id.empty()) plan_.id = fmt::format("{:08x}", std::random_device()());
    if (earlier && earlier->id == plan_.id) {
      plan_ = *earlier;
      io::sync_way_to(draft_.work.path(), draft_.work.sync());
    } else {
      edit.begin();
      plan_.write(draft_.work);
    }
    io::make_folders(draft_.work.shared_as(plan_.id).scratch_folder());
  }

  EditSummary run() {
    try {
      if (plan_.filled.empty() && !(draft_.base.added.empty() && draft_.base.folded.empty()))
        probe();
      run_tasks(wanted_shards());
      return commit();
    } catch (const UsageError&) {
      // The same call would only fail again.
      give_up();
      throw;
    }
  }

 private:
  // Only its result shows whether a function makes columns that were added before. So one task goes
  // first, on rows that an earlier call cannot have seen, if there are such.
  void probe() {
    const std::vector<ShardEntry>& shards = draft_.base.shards;
    size_t shard = shards.size() - 1;
    for (size_t i = 0; i < shards.size(); ++i) {
      if (std::ranges::count(shards[i].sides, 0, &SideFile::filled) > 0) shard = i;
    }
    run_tasks({shard});
    const Receipt& receipt = receipts_.at(shard);
    if (!were_added(draft_, receipt.schema->field_names())) return;
    plan_.filled = receipt.schema->field_names();
    if (receipt.shards.empty()) {
      receipts_.erase(shard);
      draft_.work.remove_receipt(static_cast<int64_t>(shard));
    }
    plan_.write(draft_.work);
  }

  // The part that has just the columns to be filled, or 0.
  size_t filled_part() const {
    const size_t part =
        plan_.filled.empty() ? 0 : part_with(draft_.base, plan_.filled[0]).value_or(0);
    const auto names = schema_of_part(draft_.base, part)->field_names();
    return std::ranges::is_permutation(names, plan_.filled) ? part : 0;
  }

  std::vector<size_t> wanted_shards() const {
    std::vector<size_t> shards = draft_.all_shards();
    if (const size_t part = filled_part(); part > 0) {
      std::erase_if(shards, [&](size_t i) {
        return draft_.base.shards[i].sides[part - 1].filled == draft_.base.shards[i].rows;
      });
    }
    return shards;
  }

  // Returns the tasks that have no receipt.
  std::vector<int64_t> collect(const std::vector<size_t>& shards) {
    std::vector<std::optional<Receipt>> found(shards.size());
    parallel_for(shards.size(), {16, Threads::kBlockingIo}, [&](size_t i) {
      if (!receipts_.contains(shards[i]))
        found[i] = draft_.work.receipt(static_cast<int64_t>(shards[i]));
    });
    std::vector<int64_t> left;
    for (size_t i = 0; std::optional<Receipt>& receipt : found) {
      const size_t shard = shards[i++];
      if (receipt) receipts_[shard] = std::move(*receipt);
      if (!receipts_.contains(shard)) left.push_back(static_cast<int64_t>(shard));
    }
    return left;
  }

  int64_t new_rows() const {
    int64_t rows = 0;
    for (const auto& [shard, receipt] : receipts_)
      rows += receipt.shards.empty() ? 0 : receipt.tallies.at(kNewRows);
    return rows;
  }

  void run_tasks(const std::vector<size_t>& shards) {
    const int64_t before = new_rows();
    const std::vector<int64_t> left = collect(shards);
    resumed_ += new_rows() - before;
    if (left.empty()) return;
    ProgressMeter& meter = edit_.meter();
    int64_t total = meter.rows;
    for (const int64_t task : left) {
      total += draft_.base.shards[task].rows;
      draft_.work.remove_receipt(task);
    }
    const auto advance = [&](int64_t rows) {
      meter.fraction = static_cast<double>(meter.rows += rows) / static_cast<double>(total);
    };
    if (elsewhere_) {
      elsewhere_(plan_.id, left);
    } else {
      parallel_for(left.size(), 0, [&](size_t i) {
        run_column_task(draft_, plan_, left[i], sources_(left[i]), advance);
      });
    }
    if (const std::vector<int64_t> lost = collect(shards); !lost.empty())
      fail<ConflictError>("task {} has left no result in {}", lost[0], draft_.folder.name());
  }

  Dataset staged_rows(const Receipt& receipt, const SchemaPtr& schema) const {
    std::vector<ShardEntry> files = receipt.shards;
    for (ShardEntry& file : files)
      check_undamaged(file.path = draft_.work.file(file.path), file.checksum);
    Catalog catalog = survey_files(std::move(files), "the new columns");
    catalog.schema = schema;
    return Dataset(shard_store(std::move(catalog)));
  }

  SideFile side_file_of(size_t shard, const SchemaPtr& schema) const {
    const Receipt& receipt = receipts_.at(shard);
    ShardEntry file = receipt.shards[0];
    if (receipt.shards.size() > 1 || !identical(*receipt.schema, *schema)) {
      PartWriter writer(draft_.work, draft_.base.format, fmt::format("wide{:06}", shard));
      scan_rows(staged_rows(receipt, schema),
                [&](int64_t, const BatchPtr& batch) { writer.write(batch); });
      file = writer.finish().at(0);
    }
    return {file.path, file.bytes, file.checksum, receipt.tallies.at(kFilledRows)};
  }

  // For columns that share their files with others.
  void copy_into_parts(size_t shard, ShardEntry& entry) const {
    const Dataset values = staged_rows(receipts_.at(shard), receipts_.at(shard).schema);
    std::vector<int64_t> same(values.size());
    std::iota(same.begin(), same.end(), 0);
    const auto fill = [&](int64_t first, const BatchPtr& batch) {
      return with_partners(batch, std::span(same).subspan(first), values);
    };
    std::set<size_t> parts;
    for (const std::string& name : plan_.filled)
      parts.insert(part_with(draft_.base, name).value_or(0));
    for (const size_t part : parts) rewrite_part(draft_, shard, part, fill, entry);
  }

  SchemaPtr new_schema() const {
    SchemaPtr schema;
    for (const auto& [shard, receipt] : receipts_)
      schema = schema ? unify(schema, receipt.schema, "the function's result") : receipt.schema;
    if (were_added(draft_, schema->field_names())) throw UsageError("the function's columns vary");
    for (const FieldPtr& field : schema->fields()) {
      if (field->type()->id() != arrow::Type::NA) continue;
      fail<UsageError>("'{}' has only nulls, so its type is not known. Give it as an Arrow array.",
                       printable(field->name()));
    }
    return schema;
  }

  EditSummary commit() {
    const bool is_new = plan_.filled.empty();
    std::vector<size_t> shards;
    for (const auto& [shard, receipt] : receipts_) {
      if (is_new || (!receipt.shards.empty() && receipt.tallies.at(kNewRows) > 0))
        shards.push_back(shard);
    }
    if (shards.empty()) {
      give_up();
      edit_.warnings().add(fmt::format(
          "the dataset has {} already, and no row got a new value. To replace values, update them "
          "or drop the columns first.",
          quoted_list(plan_.filled)));
      return edit_.unchanged();
    }
    const size_t part = filled_part();
    const SchemaPtr schema = is_new ? new_schema() : schema_of_part(draft_.base, part);
    std::vector<ShardEntry> revised = draft_.base.shards;
    parallel_for(shards.size(), 0, [&](size_t i) {
      ShardEntry& entry = revised[shards[i]];
      if (!is_new && part == 0) return copy_into_parts(shards[i], entry);
      (is_new ? entry.sides.emplace_back() : entry.sides[part - 1]) =
          side_file_of(shards[i], schema);
    });
    Transaction transaction = edit_.transaction();
    std::vector<ColumnGroup>& groups = transaction.manifest().added;
    if (is_new) groups.push_back({groups.empty() ? 1 : groups.back().number + 1, schema});
    EditSummary summary = edit_.commit(
        transaction, revised,
        {.rows = new_rows(), .columns = is_new ? schema->field_names() : plan_.filled});
    summary.resumed = resumed_;
    return summary;
  }

  void give_up() const {
    io::remove_file(draft_.work.file(kEditPlanFile));
    draft_.work.discard();
  }

  Edit& edit_;
  const Draft& draft_ = edit_.draft();
  ColumnPlan plan_;
  Sources sources_;
  Elsewhere elsewhere_;
  std::map<size_t, Receipt> receipts_;
  int64_t resumed_ = 0;
};

std::vector<int64_t> partners_by_position(const Draft& draft, const Dataset& table) {
  if (split_names(draft.base.shards).size() > 1 || table.size() != draft.index.rows()) {
    fail<UsageError>(
        "name the key that rows are matched by, with on= or --on. Without one, the dataset must "
        "have one split, and the table its {}.",
        format_count(draft.index.rows(), "row"));
  }
  std::vector<int64_t> partners(table.size());
  std::iota(partners.begin(), partners.end(), 0);
  return partners;
}

void require_rows(const Draft& draft) {
  if (draft.base.shards.empty()) fail<UsageError>("{} has no rows", draft.folder.name());
}

}  // namespace

EditSummary add_columns(const std::string& path, const EditTable& table,
                        const EditOptions& options) {
  constexpr int64_t kRowsAtOnce = 4096;
  Edit edit("add_columns", path, options);
  const Draft& draft = edit.draft();
  require_rows(draft);
  const Dataset given = read_given_table(edit, table, options);
  const Dataset values = value_columns(given, options);
  ColumnPlan plan{.batch_size = kRowsAtOnce};
  if (were_added(draft, values.column_names())) plan.filled = values.column_names();
  const std::vector<int64_t> partners =
      options.on.empty() ? partners_by_position(draft, given)
                         : match_rows(edit, given, options.on, Repeats::kRefused);
  if (const int64_t count = std::ranges::count(partners, -1); count > 0 && plan.filled.empty()) {
    edit.warnings().add(fmt::format("the table lacks the key of {}, where the new columns are null",
                                    format_count(count, "row")));
  }
  const SchemaPtr schema = side_schema(values.schema());
  const auto sources = [&](size_t shard) -> ColumnSource {
    return [&, start = draft.index.start(shard)](std::span<const int64_t> rows) {
      std::vector<int64_t> own(rows.size());
      std::ranges::transform(rows, own.begin(), [&](int64_t row) { return partners[start + row]; });
      const BatchPtr batch = with_partners(null_rows(schema, std::ssize(rows)), own, values);
      return unwrap(arrow::Table::FromRecordBatches({batch}));
    };
  };
  return ColumnAdder(edit, std::move(plan), sources, nullptr).run();
}

EditSummary add_columns(const std::string& path, const BatchFunction& function,
                        const ComputeOptions& options) {
  if (options.batch_size < 1) throw UsageError("batch_size is 1 or more");
  if (!options.on.empty()) throw UsageError("on is for a table; a function is given its rows");
  refuse_text_options(options);
  Edit edit("add_columns", path, options);
  const Draft& draft = edit.draft();
  require_rows(draft);
  ColumnPlan plan{.inputs = options.columns.value_or(draft.schema->field_names()),
                  .batch_size = options.batch_size};
  draft.rows().select_columns(plan.inputs);  // Throws for an unknown one.
  if (!options.function_name.empty()) {
    Hasher id;
    for (const std::string& item :
         {std::string(version()), draft.base.dataset_hash, options.function_name})
      id.add_item(item);
    for (const std::string& name : plan.inputs) id.add_item(name);
    plan.id = id.hex();
  }
  const auto sources = [&](size_t shard) { return computed_columns(draft, plan, shard, function); };
  return ColumnAdder(edit, plan, sources, options.executor).run();
}

}  // namespace shardsmith
